apiVersion: apps/v1
kind: Deployment
metadata:
  name: tidegate-router
  namespace: tidegate-system
  labels:
    app.kubernetes.io/name: tidegate-router
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: tidegate-router
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tidegate-router
    spec:
      serviceAccountName: tidegate-router
      enableServiceLinks: false
      # Long enough for open streams to end.
      terminationGracePeriodSeconds: 330
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tidegate-router
      containers:
        - name: router
          image: tidegate:0.1.0
          command: [tidegate, router]
          args: ["--listen=*:8080", "--grpc-listen=*:9000", "--admin-listen=*:8082"]
          ports:
            - {name: http, containerPort: 8080}
            - {name: grpc, containerPort: 9000}
            - {name: admin, containerPort: 8082}
          lifecycle:
            # New connections keep arriving until every node has seen the endpoint go.
            preStop:
              sleep: {seconds: 5}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: spool, mountPath: /tmp}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        # Large request bodies wait here, up to 4 GiB of them.
        - {name: spool, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tidegate-router
  namespace: tidegate-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: tidegate-router
---
apiVersion: v1
kind: Service
metadata:
  name: tidegate-router
  namespace: tidegate-system
  labels:
    app.kubernetes.io/name: tidegate-router
spec:
  selector:
    app.kubernetes.io/name: tidegate-router
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: grpc, port: 9000, targetPort: grpc, appProtocol: kubernetes.io/h2c}
