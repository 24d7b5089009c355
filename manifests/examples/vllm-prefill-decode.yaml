# vLLM with prefill and decode apart. This was run on simulated nodes only, and not on GPUs.
# Edit a group's `replicas`, and it scales in place. Edit an image, and a whole new copy takes over.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: split-proxy
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: split-proxy
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: split-proxy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: split-proxy}
subjects:
  - {kind: ServiceAccount, name: split-proxy}
---
apiVersion: serving.kubeflow.org/v1alpha1
kind: KFService
metadata:
  name: split
spec:
  routing: {protocol: OpenAI, models: [Qwen/Qwen3-32B], affinity: Prefix}
  rollout: {maxSurge: 1, readyTimeout: 30m}
  default:
    minReplicas: 1
    maxReplicas: 1
    terminationGracePeriodSeconds: 60
    volumes:
      - {name: shm, emptyDir: {medium: Memory}}
    gang:
      serve: {clique: proxy, port: 8080}
      template:
        podCliqueScalingGroups:
          - {name: prefill, cliqueNames: [prefiller], replicas: 1}
          - {name: decode, cliqueNames: [decoder], replicas: 2}
        cliques:
          - name: proxy
            spec:
              podSpec:
                serviceAccountName: split-proxy
                containers:
                  - name: proxy
                    image: example.com/vllm-router:v1    # yours, with the package vllm-router
                    command: [vllm-router, --host=0.0.0.0, --port=8080, --vllm-pd-disaggregation]
                    args:
                      - --service-discovery
                      - --service-discovery-namespace=$(NAMESPACE)
                      - --service-discovery-port=8000
                      - --prefill-selector
                      - $(TIDEGATE_REVISION_SELECTOR)
                      - role=prefill
                      - --decode-selector
                      - $(TIDEGATE_REVISION_SELECTOR)
                      - role=decode
                    env:
                      - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
                    readinessProbe:
                      httpGet: {path: /readiness, port: 8080}
          - name: prefiller
            labels: {role: prefill}
            spec:
              podSpec:
                containers:
                  - name: vllm
                    image: vllm/vllm-openai:v0.18.0
                    command: [vllm, serve, Qwen/Qwen3-32B, --tensor-parallel-size=2, --shutdown-timeout=45]
                    args: ['--kv-transfer-config={"kv_connector":"NixlConnector","kv_role":"kv_producer"}']
                    env:
                      - {name: VLLM_NIXL_SIDE_CHANNEL_HOST, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
                    readinessProbe:
                      httpGet: {path: /health, port: 8000}
                    resources:
                      limits: {nvidia.com/gpu: 2}
                    volumeMounts:
                      - {name: shm, mountPath: /dev/shm}
          - name: decoder
            labels: {role: decode}
            spec:
              podSpec:
                containers:
                  - name: vllm
                    image: vllm/vllm-openai:v0.18.0
                    command: [vllm, serve, Qwen/Qwen3-32B, --tensor-parallel-size=2, --shutdown-timeout=45]
                    args: ['--kv-transfer-config={"kv_connector":"NixlConnector","kv_role":"kv_consumer"}']
                    env:
                      - {name: VLLM_NIXL_SIDE_CHANNEL_HOST, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
                    readinessProbe:
                      httpGet: {path: /health, port: 8000}
                    resources:
                      limits: {nvidia.com/gpu: 2}
                    volumeMounts:
                      - {name: shm, mountPath: /dev/shm}
