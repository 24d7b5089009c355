# vLLM on one node. This was run on simulated nodes only, and not on GPUs.
apiVersion: serving.kubeflow.org/v1alpha1
kind: KFService
metadata:
  name: qwen
  annotations:
    autoscaling.knative.dev/target: "32"    # an engine batches, so the default of 1 is far too low
spec:
  routing: {protocol: OpenAI, models: [Qwen/Qwen3-8B], affinity: Prefix}
  rollout: {maxSurge: 1, readyTimeout: 30m}
  default:
    minReplicas: 2
    maxReplicas: 4
    terminationGracePeriodSeconds: 60
    volumes:
      - {name: shm, emptyDir: {medium: Memory}}
    custom:
      container:
        image: vllm/vllm-openai:v0.18.0
        command: [vllm, serve, Qwen/Qwen3-8B]
        args: [--port=8000, --shutdown-timeout=45]
        ports:
          - containerPort: 8000
        readinessProbe:
          httpGet: {path: /health, port: 8000}
        resources:
          requests: {cpu: 8, memory: 32Gi}
          limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}
        volumeMounts:
          - {name: shm, mountPath: /dev/shm}
