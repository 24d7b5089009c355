apiVersion: apps/v1
kind: Deployment
metadata:
  name: tidegate-controller
  namespace: tidegate-system
  labels:
    app.kubernetes.io/name: tidegate-controller
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: tidegate-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tidegate-controller
    spec:
      serviceAccountName: tidegate-controller
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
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
              app.kubernetes.io/name: tidegate-controller
      containers:
        - name: controller
          image: tidegate:0.1.0
          command: [tidegate, controller]
          args: ["--listen=*:8081"]
          env:
            # So that Kustomize's `namespace:` and `images:` need no flag to go with them.
            - name: TIDEGATE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: TIDEGATE_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: admin, containerPort: 8081}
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
            # No CPU limit: a throttled leader can miss a renewal and lose its Lease.
            requests: {cpu: 200m, memory: 256Mi}
            limits: {memory: 1Gi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tidegate-controller
  namespace: tidegate-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: tidegate-controller
