# How each framework is served. An edit reaches new revisions only, so it restarts nothing.
# `container` is a core/v1 Container, and a version's fields replace those of the same name.
# {name} stands for the KFService's name, and {modelClassName} for pytorch.modelClassName.
# The port named grpc takes gRPC, and the other HTTP.
# A container with no securityContext runs as user 1000. Tidegate's images are that user already, so
# theirs name none, which lets OpenShift assign one.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tidegate-runtimes
  namespace: tidegate-system
data:
  defaults: |
    resources: {cpu: "1", memory: 2Gi}
  storage: |
    container:
      image: tidegate-storage:0.1.0
      command: [tidegate, download]
      resources:
        requests: {cpu: 100m, memory: 100Mi}
        limits: {cpu: "1", memory: 1Gi}
      securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false,
                        capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
  scikitlearn: |
    latest: 0.1.0
    versions:
      0.1.0: {image: "tidegate-sklearn:0.1.0"}
    container:
      command: [tidegate, serve]
      args: [--framework, sklearn, --model-name, "{name}", --model-dir, /mnt/models, --port, "8080"]
      env: [{name: TIDEGATE_HOST, value: "*"}, {name: TIDEGATE_GRPC_PORT, value: "8081"}]
      ports: [{containerPort: 8080}, {name: grpc, containerPort: 8081}]
      securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false,
                        capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
      readinessProbe: {httpGet: {path: "/v1/models/{name}", port: 8080}}
  xgboost: |
    latest: 0.1.0
    versions:
      0.1.0: {image: "tidegate-xgboost:0.1.0"}
    container:
      command: [tidegate, serve]
      args: [--framework, xgboost, --model-name, "{name}", --model-dir, /mnt/models, --port, "8080"]
      env: [{name: TIDEGATE_HOST, value: "*"}, {name: TIDEGATE_GRPC_PORT, value: "8081"}]
      ports: [{containerPort: 8080}, {name: grpc, containerPort: 8081}]
      securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false,
                        capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
      readinessProbe: {httpGet: {path: "/v1/models/{name}", port: 8080}}
  pytorch: |
    latest: 0.1.0
    versions:
      0.1.0: {image: "tidegate-pytorch:0.1.0"}
    container:
      command: [tidegate, serve]
      args: [--framework, pytorch, --model-name, "{name}", --model-dir, /mnt/models, --port, "8080",
             --model-class-name, "{modelClassName}"]
      env: [{name: TIDEGATE_HOST, value: "*"}, {name: TIDEGATE_GRPC_PORT, value: "8081"}]
      ports: [{containerPort: 8080}, {name: grpc, containerPort: 8081}]
      securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false,
                        capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
      readinessProbe: {httpGet: {path: "/v1/models/{name}", port: 8080}}
  tensorflow: |
    latest: 2.20.0
    latestGpu: 2.20.0-gpu
    versions:
      2.20.0: {image: "tensorflow/serving:2.20.0"}
      2.20.0-gpu: {image: "tensorflow/serving:2.20.0-gpu"}
      1.13.0: {image: "tensorflow/serving:1.13.0"}
      1.13.0-gpu: {image: "tensorflow/serving:1.13.0-gpu"}
      1.12.0: {image: "tensorflow/serving:1.12.0"}
      1.12.0-gpu: {image: "tensorflow/serving:1.12.0-gpu"}
      # 1.11 has no route for a model's status. It opens its port only once the model has loaded.
      1.11.0:
        image: tensorflow/serving:1.11.0
        readinessProbe: {tcpSocket: {port: 8080}}
      1.11.0-gpu:
        image: tensorflow/serving:1.11.0-gpu
        readinessProbe: {tcpSocket: {port: 8080}}
      tidegate:
        image: tidegate-tensorflow:0.1.0
        command: [tidegate, serve]
        args: [--framework, tensorflow, --model-name, "{name}", --model-dir, /mnt/models,
               --port, "8080"]
        env: [{name: TIDEGATE_HOST, value: "*"}, {name: TIDEGATE_GRPC_PORT, value: "8081"}]
        ports: [{containerPort: 8080}, {name: grpc, containerPort: 8081}]
        securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false,
                          capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
    container:
      command: [/usr/bin/tensorflow_model_server]
      args: ["--model_name={name}", --port=9000, --rest_api_port=8080,
             --model_base_path=/mnt/models, --rest_api_timeout_in_ms=60000]
      ports: [{containerPort: 8080}, {name: grpc, containerPort: 9000}]
      readinessProbe: {httpGet: {path: "/v1/models/{name}", port: 8080}}
  tensorrt: |
    latest: 23.05-py3
    versions:
      23.05-py3: {image: "nvcr.io/nvidia/tritonserver:23.05-py3"}
      19.05-py3:
        image: nvcr.io/nvidia/tensorrtserver:19.05-py3
        args: [trtserver, --model-store=/mnt/models, --grpc-port=9000, --http-port=8080,
               --allow-grpc=true, --allow-http=true, --allow-poll-model-repository=false]
        readinessProbe: {httpGet: {path: /api/health/ready, port: 8080}}
    container:
      args: [tritonserver, --model-store=/mnt/models, --grpc-port=9000, --http-port=8080,
             --allow-grpc=true, --allow-http=true]
      ports: [{containerPort: 8080}, {name: grpc, containerPort: 9000}]
      readinessProbe: {httpGet: {path: /v2/health/ready, port: 8080}}
