# A small LLM on CPUs, at ROUTER/namespaces/NAMESPACE/v1. Put model.gguf in the claim `models`.
apiVersion: serving.kubeflow.org/v1alpha1
kind: KFService
metadata:
  name: smol
spec:
  default:
    minReplicas: 2
    maxReplicas: 2
    volumes:
      - name: models
        persistentVolumeClaim: {claimName: models, readOnly: true}
    custom:
      container:
        image: ghcr.io/ggml-org/llama.cpp:server
        command: [/app/llama-server]
        args: [--model, /models/model.gguf, --host, 0.0.0.0, --port, "8080", --threads, "1",
               --ctx-size, "2048", --parallel, "2"]
        volumeMounts:
          - {name: models, mountPath: /models}
        readinessProbe:
          httpGet: {path: /health, port: 8080}
  rollout:
    maxSurge: 1
  routing:
    protocol: OpenAI
    models: [HuggingFaceTB/SmolLM2-135M-Instruct]
    affinity: Prefix
    holdTimeout: 20m
    drainTimeout: 10m
    warmup:
      requests:
        - path: /v1/chat/completions
          body:
            model: HuggingFaceTB/SmolLM2-135M-Instruct
            messages: [{role: user, content: Hello}]
            max_tokens: 1
