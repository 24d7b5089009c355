# vLLM across two nodes of 8 GPUs. This was run on simulated nodes only, and not on GPUs.
apiVersion: serving.kubeflow.org/v1alpha1
kind: KFService
metadata:
  name: deepseek
spec:
  routing: {protocol: OpenAI, models: [deepseek-ai/DeepSeek-V3], affinity: Prefix}
  rollout: {maxSurge: 1, readyTimeout: 1h}
  default:
    minReplicas: 1
    maxReplicas: 1
    terminationGracePeriodSeconds: 60
    volumes:
      - {name: shm, emptyDir: {medium: Memory}}
    gang:
      serve: {clique: leader, port: 8000}
      template:
        restartPolicy: RecreateGroupOnPodRestart    # a rank can't rejoin an engine that runs
        cliques:
          - name: leader
            spec:
              podSpec:
                containers:
                  - name: vllm
                    image: vllm/vllm-openai:v0.18.0
                    command: &serve
                      - vllm
                      - serve
                      - deepseek-ai/DeepSeek-V3
                      - --distributed-executor-backend=mp
                      - --tensor-parallel-size=8
                      - --pipeline-parallel-size=$(TIDEGATE_GANG_SIZE)
                      - --nnodes=$(TIDEGATE_GANG_SIZE)
                      - --node-rank=$(TIDEGATE_RANK)
                      - --master-addr=$(TIDEGATE_LEADER_ADDRESS)
                    args: [--port=8000, --shutdown-timeout=45]
                    readinessProbe:
                      httpGet: {path: /health, port: 8000}
                    resources:
                      limits: {nvidia.com/gpu: 8}
                    volumeMounts:
                      - {name: shm, mountPath: /dev/shm}
          - name: worker
            spec:
              replicas: 1
              podSpec:
                containers:
                  - name: vllm
                    image: vllm/vllm-openai:v0.18.0
                    command: *serve
                    args: [--headless]
                    readinessProbe:    # it has no port, and the leader is ready only once it has joined
                      exec: {command: ["true"]}
                    resources:
                      limits: {nvidia.com/gpu: 8}
                    volumeMounts:
                      - {name: shm, mountPath: /dev/shm}
