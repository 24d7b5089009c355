# Generated from controller/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: inferenceservices.serving.kserve.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/managed-by: tidegate
spec:
  group: serving.kserve.io
  scope: Namespaced
  names:
    kind: InferenceService
    listKind: InferenceServiceList
    plural: inferenceservices
    singular: inferenceservice
    shortNames:
    - isvc
    categories:
    - tidegate
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: URL
      type: string
      jsonPath: .status.url
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Prev
      type: integer
      jsonPath: .status.components.predictor.traffic[?(@.tag=="prev")].percent
    - name: Latest
      type: integer
      jsonPath: .status.components.predictor.traffic[?(@.latestRevision==true)].percent
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: LatestReadyRevision
      type: string
      jsonPath: .status.components.predictor.latestReadyRevision
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: KServe's model endpoint. Each of its components runs as a KFService.
        properties:
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 253
          spec:
            type: object
            description: What to serve.
            properties:
              predictor:
                type: object
                description: The model, and the pods that serve it.
                properties:
                  nodeSelector:
                    type: object
                    additionalProperties:
                      type: string
                    description: As in a PodSpec.
                  affinity:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  tolerations:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  volumes:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  imagePullSecrets:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  resourceClaims:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  schedulerName:
                    type: string
                    description: As in a PodSpec.
                  hostIPC:
                    type: boolean
                    description: As in a PodSpec.
                  serviceAccountName:
                    type: string
                    description: As in a PodSpec.
                  automountServiceAccountToken:
                    type: boolean
                    description: As in a PodSpec.
                  priorityClassName:
                    type: string
                    description: As in a PodSpec.
                  runtimeClassName:
                    type: string
                    description: As in a PodSpec.
                  terminationGracePeriodSeconds:
                    type: integer
                    description: As in a PodSpec.
                  initContainers:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: They run before the download.
                  securityContext:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  topologySpreadConstraints:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  readinessGates:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  hostAliases:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  dnsConfig:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  dnsPolicy:
                    type: string
                    description: As in a PodSpec.
                  enableServiceLinks:
                    type: boolean
                    description: As in a PodSpec.
                  shareProcessNamespace:
                    type: boolean
                    description: As in a PodSpec.
                  hostNetwork:
                    type: boolean
                    description: As in a PodSpec.
                  hostPID:
                    type: boolean
                    description: As in a PodSpec.
                  hostUsers:
                    type: boolean
                    description: As in a PodSpec.
                  os:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  containers:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 16
                    description: kserve-container, or else the first, takes the requests.
                  minReplicas:
                    type: integer
                    minimum: 0
                    maximum: 10000
                    description: The fewest replicas. 1 by default; 0 lets an idle model stop.
                  maxReplicas:
                    type: integer
                    minimum: 0
                    maximum: 10000
                    description: The most replicas.
                  scaleMetric:
                    type: string
                    maxLength: 63
                    x-kubernetes-validations:
                    - rule: self == 'concurrency'
                      message: Tidegate scales only on concurrency
                    description: Only concurrency.
                  scaleTarget:
                    type: integer
                    minimum: 1
                    description: Requests in flight for each replica. 100 by default.
                  containerConcurrency:
                    type: integer
                    x-kubernetes-validations:
                    - rule: self == 0
                      message: Tidegate does not cap a pod's requests; use scaleTarget
                    description: Only 0, which is no cap.
                  timeout:
                    type: integer
                    minimum: 0
                    maximum: 86400
                    description: 'The seconds that a request may take. 0: no limit.'
                  canaryTrafficPercent:
                    type: integer
                    minimum: 0
                    maximum: 100
                    description: This spec's share. The rest goes to the last revision that had all traffic.
                  labels:
                    type: object
                    additionalProperties:
                      type: string
                    description: For its pods.
                  annotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: For its pods.
                  autoScaling:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  scaleMetricType:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  deploymentStrategy:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  logger:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  batcher:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  storageUris:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  activeDeadlineSeconds:
                    type: integer
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  ephemeralContainers:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  hostname:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  hostnameOverride:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  subdomain:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  setHostnameAsFQDN:
                    type: boolean
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  nodeName:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  overhead:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  resources:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  preemptionPolicy:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  priority:
                    type: integer
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  restartPolicy:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  schedulingGates:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  schedulingGroup:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  serviceAccount:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  model:
                    type: object
                    description: A saved model, and the runtime that serves it.
                    properties:
                      image:
                        type: string
                        description: As in a Container.
                      command:
                        type: array
                        items:
                          type: string
                        description: As in a Container.
                      args:
                        type: array
                        items:
                          type: string
                        description: Added after the runtime's.
                      workingDir:
                        type: string
                        description: As in a Container.
                      ports:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resizePolicy:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeDevices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      livenessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      readinessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      startupProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      lifecycle:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      terminationMessagePath:
                        type: string
                        description: As in a Container.
                      terminationMessagePolicy:
                        type: string
                        description: As in a Container.
                      imagePullPolicy:
                        type: string
                        description: As in a Container.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      stdin:
                        type: boolean
                        description: As in a Container.
                      stdinOnce:
                        type: boolean
                        description: As in a Container.
                      tty:
                        type: boolean
                        description: As in a Container.
                      name:
                        type: string
                        description: The container is always named kserve-container.
                      storageUri:
                        type: string
                        maxLength: 4096
                        description: What appears at /mnt/models.
                      storage:
                        type: object
                        description: A model in the store that an entry of the Secret storage-config describes.
                        properties:
                          key:
                            type: string
                            pattern: ^[-._a-zA-Z0-9]*$
                            maxLength: 253
                            description: The entry. `default` by default.
                          path:
                            type: string
                            maxLength: 2048
                            description: The model's place in the bucket.
                          parameters:
                            type: object
                            additionalProperties:
                              type: string
                            description: Values that replace the entry's.
                          schemaPath:
                            type: string
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: Tidegate does not implement this field; remove it
                            description: Not implemented. Setting it is refused.
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: The tag of a runtime's image, or a version in the catalog.
                      protocolVersion:
                        type: string
                        enum:
                        - grpc-v1
                        - grpc-v2
                        - v1
                        - v2
                        description: What the runtime must speak.
                      restartPolicy:
                        type: string
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      restartPolicyRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      confidential:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      modelFormat:
                        type: object
                        description: What saved the model.
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: Such as sklearn.
                          version:
                            type: string
                            maxLength: 128
                            description: The runtime must list this version.
                        required:
                        - name
                      runtime:
                        type: string
                        description: A ServingRuntime or ClusterServingRuntime. By default the format
                          chooses one.
                    required:
                    - modelFormat
                  sklearn:
                    type: object
                    description: A saved model of this format.
                    properties:
                      image:
                        type: string
                        description: As in a Container.
                      command:
                        type: array
                        items:
                          type: string
                        description: As in a Container.
                      args:
                        type: array
                        items:
                          type: string
                        description: Added after the runtime's.
                      workingDir:
                        type: string
                        description: As in a Container.
                      ports:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resizePolicy:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeDevices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      livenessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      readinessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      startupProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      lifecycle:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      terminationMessagePath:
                        type: string
                        description: As in a Container.
                      terminationMessagePolicy:
                        type: string
                        description: As in a Container.
                      imagePullPolicy:
                        type: string
                        description: As in a Container.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      stdin:
                        type: boolean
                        description: As in a Container.
                      stdinOnce:
                        type: boolean
                        description: As in a Container.
                      tty:
                        type: boolean
                        description: As in a Container.
                      name:
                        type: string
                        description: The container is always named kserve-container.
                      storageUri:
                        type: string
                        maxLength: 4096
                        description: What appears at /mnt/models.
                      storage:
                        type: object
                        description: A model in the store that an entry of the Secret storage-config describes.
                        properties:
                          key:
                            type: string
                            pattern: ^[-._a-zA-Z0-9]*$
                            maxLength: 253
                            description: The entry. `default` by default.
                          path:
                            type: string
                            maxLength: 2048
                            description: The model's place in the bucket.
                          parameters:
                            type: object
                            additionalProperties:
                              type: string
                            description: Values that replace the entry's.
                          schemaPath:
                            type: string
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: Tidegate does not implement this field; remove it
                            description: Not implemented. Setting it is refused.
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: The tag of a runtime's image, or a version in the catalog.
                      protocolVersion:
                        type: string
                        enum:
                        - grpc-v1
                        - grpc-v2
                        - v1
                        - v2
                        description: What the runtime must speak.
                      restartPolicy:
                        type: string
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      restartPolicyRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      confidential:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                  xgboost:
                    type: object
                    description: A saved model of this format.
                    properties:
                      image:
                        type: string
                        description: As in a Container.
                      command:
                        type: array
                        items:
                          type: string
                        description: As in a Container.
                      args:
                        type: array
                        items:
                          type: string
                        description: Added after the runtime's.
                      workingDir:
                        type: string
                        description: As in a Container.
                      ports:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resizePolicy:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeDevices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      livenessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      readinessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      startupProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      lifecycle:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      terminationMessagePath:
                        type: string
                        description: As in a Container.
                      terminationMessagePolicy:
                        type: string
                        description: As in a Container.
                      imagePullPolicy:
                        type: string
                        description: As in a Container.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      stdin:
                        type: boolean
                        description: As in a Container.
                      stdinOnce:
                        type: boolean
                        description: As in a Container.
                      tty:
                        type: boolean
                        description: As in a Container.
                      name:
                        type: string
                        description: The container is always named kserve-container.
                      storageUri:
                        type: string
                        maxLength: 4096
                        description: What appears at /mnt/models.
                      storage:
                        type: object
                        description: A model in the store that an entry of the Secret storage-config describes.
                        properties:
                          key:
                            type: string
                            pattern: ^[-._a-zA-Z0-9]*$
                            maxLength: 253
                            description: The entry. `default` by default.
                          path:
                            type: string
                            maxLength: 2048
                            description: The model's place in the bucket.
                          parameters:
                            type: object
                            additionalProperties:
                              type: string
                            description: Values that replace the entry's.
                          schemaPath:
                            type: string
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: Tidegate does not implement this field; remove it
                            description: Not implemented. Setting it is refused.
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: The tag of a runtime's image, or a version in the catalog.
                      protocolVersion:
                        type: string
                        enum:
                        - grpc-v1
                        - grpc-v2
                        - v1
                        - v2
                        description: What the runtime must speak.
                      restartPolicy:
                        type: string
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      restartPolicyRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      confidential:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                  tensorflow:
                    type: object
                    description: A saved model of this format.
                    properties:
                      image:
                        type: string
                        description: As in a Container.
                      command:
                        type: array
                        items:
                          type: string
                        description: As in a Container.
                      args:
                        type: array
                        items:
                          type: string
                        description: Added after the runtime's.
                      workingDir:
                        type: string
                        description: As in a Container.
                      ports:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resizePolicy:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeDevices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      livenessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      readinessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      startupProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      lifecycle:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      terminationMessagePath:
                        type: string
                        description: As in a Container.
                      terminationMessagePolicy:
                        type: string
                        description: As in a Container.
                      imagePullPolicy:
                        type: string
                        description: As in a Container.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      stdin:
                        type: boolean
                        description: As in a Container.
                      stdinOnce:
                        type: boolean
                        description: As in a Container.
                      tty:
                        type: boolean
                        description: As in a Container.
                      name:
                        type: string
                        description: The container is always named kserve-container.
                      storageUri:
                        type: string
                        maxLength: 4096
                        description: What appears at /mnt/models.
                      storage:
                        type: object
                        description: A model in the store that an entry of the Secret storage-config describes.
                        properties:
                          key:
                            type: string
                            pattern: ^[-._a-zA-Z0-9]*$
                            maxLength: 253
                            description: The entry. `default` by default.
                          path:
                            type: string
                            maxLength: 2048
                            description: The model's place in the bucket.
                          parameters:
                            type: object
                            additionalProperties:
                              type: string
                            description: Values that replace the entry's.
                          schemaPath:
                            type: string
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: Tidegate does not implement this field; remove it
                            description: Not implemented. Setting it is refused.
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: The tag of a runtime's image, or a version in the catalog.
                      protocolVersion:
                        type: string
                        enum:
                        - grpc-v1
                        - grpc-v2
                        - v1
                        - v2
                        description: What the runtime must speak.
                      restartPolicy:
                        type: string
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      restartPolicyRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      confidential:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                  pytorch:
                    type: object
                    description: A saved model of this format.
                    properties:
                      image:
                        type: string
                        description: As in a Container.
                      command:
                        type: array
                        items:
                          type: string
                        description: As in a Container.
                      args:
                        type: array
                        items:
                          type: string
                        description: Added after the runtime's.
                      workingDir:
                        type: string
                        description: As in a Container.
                      ports:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resizePolicy:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeDevices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      livenessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      readinessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      startupProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      lifecycle:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      terminationMessagePath:
                        type: string
                        description: As in a Container.
                      terminationMessagePolicy:
                        type: string
                        description: As in a Container.
                      imagePullPolicy:
                        type: string
                        description: As in a Container.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      stdin:
                        type: boolean
                        description: As in a Container.
                      stdinOnce:
                        type: boolean
                        description: As in a Container.
                      tty:
                        type: boolean
                        description: As in a Container.
                      name:
                        type: string
                        description: The container is always named kserve-container.
                      storageUri:
                        type: string
                        maxLength: 4096
                        description: What appears at /mnt/models.
                      storage:
                        type: object
                        description: A model in the store that an entry of the Secret storage-config describes.
                        properties:
                          key:
                            type: string
                            pattern: ^[-._a-zA-Z0-9]*$
                            maxLength: 253
                            description: The entry. `default` by default.
                          path:
                            type: string
                            maxLength: 2048
                            description: The model's place in the bucket.
                          parameters:
                            type: object
                            additionalProperties:
                              type: string
                            description: Values that replace the entry's.
                          schemaPath:
                            type: string
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: Tidegate does not implement this field; remove it
                            description: Not implemented. Setting it is refused.
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: The tag of a runtime's image, or a version in the catalog.
                      protocolVersion:
                        type: string
                        enum:
                        - grpc-v1
                        - grpc-v2
                        - v1
                        - v2
                        description: What the runtime must speak.
                      restartPolicy:
                        type: string
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      restartPolicyRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      confidential:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                  triton:
                    type: object
                    description: A saved model of this format.
                    properties:
                      image:
                        type: string
                        description: As in a Container.
                      command:
                        type: array
                        items:
                          type: string
                        description: As in a Container.
                      args:
                        type: array
                        items:
                          type: string
                        description: Added after the runtime's.
                      workingDir:
                        type: string
                        description: As in a Container.
                      ports:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resizePolicy:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeDevices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      livenessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      readinessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      startupProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      lifecycle:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      terminationMessagePath:
                        type: string
                        description: As in a Container.
                      terminationMessagePolicy:
                        type: string
                        description: As in a Container.
                      imagePullPolicy:
                        type: string
                        description: As in a Container.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      stdin:
                        type: boolean
                        description: As in a Container.
                      stdinOnce:
                        type: boolean
                        description: As in a Container.
                      tty:
                        type: boolean
                        description: As in a Container.
                      name:
                        type: string
                        description: The container is always named kserve-container.
                      storageUri:
                        type: string
                        maxLength: 4096
                        description: What appears at /mnt/models.
                      storage:
                        type: object
                        description: A model in the store that an entry of the Secret storage-config describes.
                        properties:
                          key:
                            type: string
                            pattern: ^[-._a-zA-Z0-9]*$
                            maxLength: 253
                            description: The entry. `default` by default.
                          path:
                            type: string
                            maxLength: 2048
                            description: The model's place in the bucket.
                          parameters:
                            type: object
                            additionalProperties:
                              type: string
                            description: Values that replace the entry's.
                          schemaPath:
                            type: string
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: Tidegate does not implement this field; remove it
                            description: Not implemented. Setting it is refused.
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: The tag of a runtime's image, or a version in the catalog.
                      protocolVersion:
                        type: string
                        enum:
                        - grpc-v1
                        - grpc-v2
                        - v1
                        - v2
                        description: What the runtime must speak.
                      restartPolicy:
                        type: string
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      restartPolicyRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      confidential:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                  onnx:
                    type: object
                    description: A saved model of this format.
                    properties:
                      image:
                        type: string
                        description: As in a Container.
                      command:
                        type: array
                        items:
                          type: string
                        description: As in a Container.
                      args:
                        type: array
                        items:
                          type: string
                        description: Added after the runtime's.
                      workingDir:
                        type: string
                        description: As in a Container.
                      ports:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resizePolicy:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeDevices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      livenessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      readinessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      startupProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      lifecycle:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      terminationMessagePath:
                        type: string
                        description: As in a Container.
                      terminationMessagePolicy:
                        type: string
                        description: As in a Container.
                      imagePullPolicy:
                        type: string
                        description: As in a Container.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      stdin:
                        type: boolean
                        description: As in a Container.
                      stdinOnce:
                        type: boolean
                        description: As in a Container.
                      tty:
                        type: boolean
                        description: As in a Container.
                      name:
                        type: string
                        description: The container is always named kserve-container.
                      storageUri:
                        type: string
                        maxLength: 4096
                        description: What appears at /mnt/models.
                      storage:
                        type: object
                        description: A model in the store that an entry of the Secret storage-config describes.
                        properties:
                          key:
                            type: string
                            pattern: ^[-._a-zA-Z0-9]*$
                            maxLength: 253
                            description: The entry. `default` by default.
                          path:
                            type: string
                            maxLength: 2048
                            description: The model's place in the bucket.
                          parameters:
                            type: object
                            additionalProperties:
                              type: string
                            description: Values that replace the entry's.
                          schemaPath:
                            type: string
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: Tidegate does not implement this field; remove it
                            description: Not implemented. Setting it is refused.
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: The tag of a runtime's image, or a version in the catalog.
                      protocolVersion:
                        type: string
                        enum:
                        - grpc-v1
                        - grpc-v2
                        - v1
                        - v2
                        description: What the runtime must speak.
                      restartPolicy:
                        type: string
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      restartPolicyRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      confidential:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                  huggingface:
                    type: object
                    description: A saved model of this format.
                    properties:
                      image:
                        type: string
                        description: As in a Container.
                      command:
                        type: array
                        items:
                          type: string
                        description: As in a Container.
                      args:
                        type: array
                        items:
                          type: string
                        description: Added after the runtime's.
                      workingDir:
                        type: string
                        description: As in a Container.
                      ports:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resizePolicy:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeDevices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      livenessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      readinessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      startupProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      lifecycle:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      terminationMessagePath:
                        type: string
                        description: As in a Container.
                      terminationMessagePolicy:
                        type: string
                        description: As in a Container.
                      imagePullPolicy:
                        type: string
                        description: As in a Container.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      stdin:
                        type: boolean
                        description: As in a Container.
                      stdinOnce:
                        type: boolean
                        description: As in a Container.
                      tty:
                        type: boolean
                        description: As in a Container.
                      name:
                        type: string
                        description: The container is always named kserve-container.
                      storageUri:
                        type: string
                        maxLength: 4096
                        description: What appears at /mnt/models.
                      storage:
                        type: object
                        description: A model in the store that an entry of the Secret storage-config describes.
                        properties:
                          key:
                            type: string
                            pattern: ^[-._a-zA-Z0-9]*$
                            maxLength: 253
                            description: The entry. `default` by default.
                          path:
                            type: string
                            maxLength: 2048
                            description: The model's place in the bucket.
                          parameters:
                            type: object
                            additionalProperties:
                              type: string
                            description: Values that replace the entry's.
                          schemaPath:
                            type: string
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: Tidegate does not implement this field; remove it
                            description: Not implemented. Setting it is refused.
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: The tag of a runtime's image, or a version in the catalog.
                      protocolVersion:
                        type: string
                        enum:
                        - grpc-v1
                        - grpc-v2
                        - v1
                        - v2
                        description: What the runtime must speak.
                      restartPolicy:
                        type: string
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      restartPolicyRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      confidential:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                  pmml:
                    type: object
                    description: A saved model of this format.
                    properties:
                      image:
                        type: string
                        description: As in a Container.
                      command:
                        type: array
                        items:
                          type: string
                        description: As in a Container.
                      args:
                        type: array
                        items:
                          type: string
                        description: Added after the runtime's.
                      workingDir:
                        type: string
                        description: As in a Container.
                      ports:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resizePolicy:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeDevices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      livenessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      readinessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      startupProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      lifecycle:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      terminationMessagePath:
                        type: string
                        description: As in a Container.
                      terminationMessagePolicy:
                        type: string
                        description: As in a Container.
                      imagePullPolicy:
                        type: string
                        description: As in a Container.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      stdin:
                        type: boolean
                        description: As in a Container.
                      stdinOnce:
                        type: boolean
                        description: As in a Container.
                      tty:
                        type: boolean
                        description: As in a Container.
                      name:
                        type: string
                        description: The container is always named kserve-container.
                      storageUri:
                        type: string
                        maxLength: 4096
                        description: What appears at /mnt/models.
                      storage:
                        type: object
                        description: A model in the store that an entry of the Secret storage-config describes.
                        properties:
                          key:
                            type: string
                            pattern: ^[-._a-zA-Z0-9]*$
                            maxLength: 253
                            description: The entry. `default` by default.
                          path:
                            type: string
                            maxLength: 2048
                            description: The model's place in the bucket.
                          parameters:
                            type: object
                            additionalProperties:
                              type: string
                            description: Values that replace the entry's.
                          schemaPath:
                            type: string
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: Tidegate does not implement this field; remove it
                            description: Not implemented. Setting it is refused.
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: The tag of a runtime's image, or a version in the catalog.
                      protocolVersion:
                        type: string
                        enum:
                        - grpc-v1
                        - grpc-v2
                        - v1
                        - v2
                        description: What the runtime must speak.
                      restartPolicy:
                        type: string
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      restartPolicyRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      confidential:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                  lightgbm:
                    type: object
                    description: A saved model of this format.
                    properties:
                      image:
                        type: string
                        description: As in a Container.
                      command:
                        type: array
                        items:
                          type: string
                        description: As in a Container.
                      args:
                        type: array
                        items:
                          type: string
                        description: Added after the runtime's.
                      workingDir:
                        type: string
                        description: As in a Container.
                      ports:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resizePolicy:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeDevices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      livenessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      readinessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      startupProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      lifecycle:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      terminationMessagePath:
                        type: string
                        description: As in a Container.
                      terminationMessagePolicy:
                        type: string
                        description: As in a Container.
                      imagePullPolicy:
                        type: string
                        description: As in a Container.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      stdin:
                        type: boolean
                        description: As in a Container.
                      stdinOnce:
                        type: boolean
                        description: As in a Container.
                      tty:
                        type: boolean
                        description: As in a Container.
                      name:
                        type: string
                        description: The container is always named kserve-container.
                      storageUri:
                        type: string
                        maxLength: 4096
                        description: What appears at /mnt/models.
                      storage:
                        type: object
                        description: A model in the store that an entry of the Secret storage-config describes.
                        properties:
                          key:
                            type: string
                            pattern: ^[-._a-zA-Z0-9]*$
                            maxLength: 253
                            description: The entry. `default` by default.
                          path:
                            type: string
                            maxLength: 2048
                            description: The model's place in the bucket.
                          parameters:
                            type: object
                            additionalProperties:
                              type: string
                            description: Values that replace the entry's.
                          schemaPath:
                            type: string
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: Tidegate does not implement this field; remove it
                            description: Not implemented. Setting it is refused.
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: The tag of a runtime's image, or a version in the catalog.
                      protocolVersion:
                        type: string
                        enum:
                        - grpc-v1
                        - grpc-v2
                        - v1
                        - v2
                        description: What the runtime must speak.
                      restartPolicy:
                        type: string
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      restartPolicyRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      confidential:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                  paddle:
                    type: object
                    description: A saved model of this format.
                    properties:
                      image:
                        type: string
                        description: As in a Container.
                      command:
                        type: array
                        items:
                          type: string
                        description: As in a Container.
                      args:
                        type: array
                        items:
                          type: string
                        description: Added after the runtime's.
                      workingDir:
                        type: string
                        description: As in a Container.
                      ports:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      resizePolicy:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      volumeDevices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      livenessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      readinessProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      startupProbe:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      lifecycle:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      terminationMessagePath:
                        type: string
                        description: As in a Container.
                      terminationMessagePolicy:
                        type: string
                        description: As in a Container.
                      imagePullPolicy:
                        type: string
                        description: As in a Container.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a Container.
                      stdin:
                        type: boolean
                        description: As in a Container.
                      stdinOnce:
                        type: boolean
                        description: As in a Container.
                      tty:
                        type: boolean
                        description: As in a Container.
                      name:
                        type: string
                        description: The container is always named kserve-container.
                      storageUri:
                        type: string
                        maxLength: 4096
                        description: What appears at /mnt/models.
                      storage:
                        type: object
                        description: A model in the store that an entry of the Secret storage-config describes.
                        properties:
                          key:
                            type: string
                            pattern: ^[-._a-zA-Z0-9]*$
                            maxLength: 253
                            description: The entry. `default` by default.
                          path:
                            type: string
                            maxLength: 2048
                            description: The model's place in the bucket.
                          parameters:
                            type: object
                            additionalProperties:
                              type: string
                            description: Values that replace the entry's.
                          schemaPath:
                            type: string
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: Tidegate does not implement this field; remove it
                            description: Not implemented. Setting it is refused.
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: The tag of a runtime's image, or a version in the catalog.
                      protocolVersion:
                        type: string
                        enum:
                        - grpc-v1
                        - grpc-v2
                        - v1
                        - v2
                        description: What the runtime must speak.
                      restartPolicy:
                        type: string
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      restartPolicyRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                      confidential:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: Tidegate does not implement this field; remove it
                        description: Not implemented. Setting it is refused.
                  name:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  storageContainerName:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  workerSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                x-kubernetes-validations:
                - rule: self.?maxReplicas.orValue(0) == 0 || self.?minReplicas.orValue(1) <= self.maxReplicas
                  message: minReplicas must not exceed maxReplicas
                - rule: '[has(self.model), has(self.sklearn), has(self.xgboost), has(self.tensorflow),
                    has(self.pytorch), has(self.triton), has(self.onnx), has(self.huggingface), has(self.pmml),
                    has(self.lightgbm), has(self.paddle)].exists_one(set, set) || ![has(self.model), has(self.sklearn),
                    has(self.xgboost), has(self.tensorflow), has(self.pytorch), has(self.triton), has(self.onnx),
                    has(self.huggingface), has(self.pmml), has(self.lightgbm), has(self.paddle)].exists(set,
                    set) && has(self.containers) && size(self.containers) > 0'
                  message: needs containers, or exactly one of model, sklearn, xgboost, tensorflow, pytorch,
                    triton, onnx, huggingface, pmml, lightgbm, paddle
              transformer:
                type: object
                description: Containers that take the requests, and call the predictor.
                properties:
                  nodeSelector:
                    type: object
                    additionalProperties:
                      type: string
                    description: As in a PodSpec.
                  affinity:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  tolerations:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  volumes:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  imagePullSecrets:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  resourceClaims:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  schedulerName:
                    type: string
                    description: As in a PodSpec.
                  hostIPC:
                    type: boolean
                    description: As in a PodSpec.
                  serviceAccountName:
                    type: string
                    description: As in a PodSpec.
                  automountServiceAccountToken:
                    type: boolean
                    description: As in a PodSpec.
                  priorityClassName:
                    type: string
                    description: As in a PodSpec.
                  runtimeClassName:
                    type: string
                    description: As in a PodSpec.
                  terminationGracePeriodSeconds:
                    type: integer
                    description: As in a PodSpec.
                  initContainers:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: They run before the download.
                  securityContext:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  topologySpreadConstraints:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  readinessGates:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  hostAliases:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  dnsConfig:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  dnsPolicy:
                    type: string
                    description: As in a PodSpec.
                  enableServiceLinks:
                    type: boolean
                    description: As in a PodSpec.
                  shareProcessNamespace:
                    type: boolean
                    description: As in a PodSpec.
                  hostNetwork:
                    type: boolean
                    description: As in a PodSpec.
                  hostPID:
                    type: boolean
                    description: As in a PodSpec.
                  hostUsers:
                    type: boolean
                    description: As in a PodSpec.
                  os:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  containers:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 16
                    description: kserve-container, or else the first, takes the requests.
                  minReplicas:
                    type: integer
                    minimum: 0
                    maximum: 10000
                    description: The fewest replicas. 1 by default; 0 lets an idle model stop.
                  maxReplicas:
                    type: integer
                    minimum: 0
                    maximum: 10000
                    description: The most replicas.
                  scaleMetric:
                    type: string
                    maxLength: 63
                    x-kubernetes-validations:
                    - rule: self == 'concurrency'
                      message: Tidegate scales only on concurrency
                    description: Only concurrency.
                  scaleTarget:
                    type: integer
                    minimum: 1
                    description: Requests in flight for each replica. 100 by default.
                  containerConcurrency:
                    type: integer
                    x-kubernetes-validations:
                    - rule: self == 0
                      message: Tidegate does not cap a pod's requests; use scaleTarget
                    description: Only 0, which is no cap.
                  timeout:
                    type: integer
                    minimum: 0
                    maximum: 86400
                    description: 'The seconds that a request may take. 0: no limit.'
                  canaryTrafficPercent:
                    type: integer
                    minimum: 0
                    maximum: 100
                    description: This spec's share. The rest goes to the last revision that had all traffic.
                  labels:
                    type: object
                    additionalProperties:
                      type: string
                    description: For its pods.
                  annotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: For its pods.
                  autoScaling:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  scaleMetricType:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  deploymentStrategy:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  logger:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  batcher:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  storageUris:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  activeDeadlineSeconds:
                    type: integer
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  ephemeralContainers:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  hostname:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  hostnameOverride:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  subdomain:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  setHostnameAsFQDN:
                    type: boolean
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  nodeName:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  overhead:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  resources:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  preemptionPolicy:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  priority:
                    type: integer
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  restartPolicy:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  schedulingGates:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  schedulingGroup:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                  serviceAccount:
                    type: string
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                x-kubernetes-validations:
                - rule: self.?maxReplicas.orValue(0) == 0 || self.?minReplicas.orValue(1) <= self.maxReplicas
                  message: minReplicas must not exceed maxReplicas
                - rule: has(self.containers) && size(self.containers) > 0
                  message: needs containers
              rollout:
                type: object
                description: Tidegate's budget, deadlines, steps and analysis, for each component's revisions.
                properties:
                  maxSurge:
                    x-kubernetes-int-or-string: true
                    maxLength: 8
                    x-kubernetes-validations:
                    - rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                      message: must be a count from 0 to 100000, or a percentage from 0% to 100%
                    description: 'Extra units during an update: a count, or a percentage rounded up.'
                  maxUnavailable:
                    x-kubernetes-int-or-string: true
                    maxLength: 8
                    x-kubernetes-validations:
                    - rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                      message: must be a count from 0 to 100000, or a percentage from 0% to 100%
                    description: 'Units that an update may take out of service: a count, or a percentage
                      rounded down. 0 with a surge, else 1.'
                  minReadySeconds:
                    type: integer
                    minimum: 0
                    maximum: 86400
                    description: A new unit counts once it has been ready this long.
                  scheduleTimeout:
                    type: string
                    pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: self.matches('[1-9]')
                      message: must be longer than zero
                    description: Time for a new unit to be placed. 10m by default.
                  readyTimeout:
                    type: string
                    pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: self.matches('[1-9]')
                      message: must be longer than zero
                    description: Time from placed to ready. By default 30m, or the startup probe's budget
                      plus 10m if longer. At most 5m for an error that loading time can't cure.
                  onScheduleTimeout:
                    type: string
                    enum:
                    - Abort
                    - ContinueWithoutSurge
                    - Wait
                    description: What happens when scheduleTimeout passes. Abort by default.
                  onReadyTimeout:
                    type: string
                    enum:
                    - Abort
                    - ContinueWithoutSurge
                    - Wait
                    description: What happens when readyTimeout passes. Abort by default.
                  progressDeadline:
                    type: string
                    pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: self.matches('[1-9]')
                      message: must be longer than zero
                    description: After this long with no progress, UpdateInProgress turns Unknown. It
                      only reports.
                  probation:
                    x-kubernetes-int-or-string: true
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: 'type(self) == int ? self == 0 : self == ''0'' || self.matches(r''^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$'')'
                      message: must be a duration such as 90s or 10m, or 0
                    description: For this long after an update completes, a crash loop or an abort still
                      returns to the previous revision. 10m by default; 0 turns it off.
                  onNodeDrain:
                    type: string
                    enum:
                    - Ignore
                    - Surge
                    description: Surge replaces a unit before its node is drained, and holds its eviction
                      meanwhile. An omitted maxSurge is then at least 1. Ignore by default.
                  steps:
                    type: array
                    items:
                      type: object
                      description: A share of the requests at which a new default stays for a while.
                      properties:
                        traffic:
                          type: integer
                          minimum: 1
                          maximum: 99
                          description: The percent of requests that the new revision answers.
                        mirror:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: The percent that it gets a copy of. Its replies are dropped.
                        duration:
                          type: string
                          pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                          maxLength: 32
                          x-kubernetes-validations:
                          - rule: self.matches('[1-9]')
                            message: must be longer than zero
                          description: The least time at this share.
                        pause:
                          type: boolean
                          description: Whether it also waits for `tidegate promote`.
                      x-kubernetes-validations:
                      - rule: has(self.traffic) != has(self.mirror)
                        message: needs exactly one of traffic and mirror
                    maxItems: 20
                    description: What a new default goes through first.
                  analysis:
                    type: object
                    description: Compares a new revision's replies with the old one's, and aborts one
                      that is worse.
                    properties:
                      timeout:
                        type: string
                        pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                        maxLength: 32
                        x-kubernetes-validations:
                        - rule: self.matches('[1-9]')
                          message: must be longer than zero
                        description: How long a step may go without a verdict. 30m by default.
                      onInconclusive:
                        type: string
                        enum:
                        - Abort
                        - Continue
                        - Wait
                        description: What happens then. Wait by default.
                      maxSlowdown:
                        type: number
                        minimum: 1
                        maximum: 1000
                        description: It may take this many times as long as the old one. 1.5.
                      warmupRequests:
                        type: integer
                        minimum: 0
                        maximum: 100000
                        description: A pod's first requests, which are not timed. 5.
                      maxDisagreement:
                        type: number
                        minimum: 0
                        maximum: 99
                        description: The percent of mirrored predictions that may differ.
                      tolerance:
                        type: number
                        minimum: 0
                        description: Numbers this close, relatively or absolutely, agree. 0.001.
                      queries:
                        type: array
                        items:
                          type: object
                          description: PromQL whose value must stay within a bound.
                          properties:
                            name:
                              type: string
                              pattern: ^[A-Za-z][A-Za-z0-9_-]*$
                              maxLength: 63
                              description: Its name in status.
                            query:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: An instant query. $namespace, $name, $revision and $stable
                                are filled in.
                            min:
                              type: number
                              description: The lowest value that passes.
                            max:
                              type: number
                              description: The highest value that passes.
                          required:
                          - name
                          - query
                          x-kubernetes-validations:
                          - rule: has(self.min) || has(self.max)
                            message: needs min or max
                          - rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                            message: min must not exceed max
                        maxItems: 10
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                        - name
                        description: For the controller's --prometheus.
                      interval:
                        type: string
                        pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                        maxLength: 32
                        x-kubernetes-validations:
                        - rule: self.matches('[1-9]')
                          message: must be longer than zero
                        description: How often the queries run. 30s by default.
                      queriesOnly:
                        type: boolean
                        description: Judge by the queries alone, for traffic that bypasses the routers.
                    x-kubernetes-validations:
                    - rule: '!self.?queriesOnly.orValue(false) || has(self.queries) && size(self.queries)
                        > 0'
                      message: queriesOnly needs queries
                    - rule: '!self.?queriesOnly.orValue(false) || !has(self.maxDisagreement)'
                      message: maxDisagreement is judged by the routers, which queriesOnly turns off
                  keepPrevious:
                    type: string
                    pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: self.matches('[1-9]')
                      message: must be longer than zero
                    description: How long the previous default stays warm, unless its room is needed.
                x-kubernetes-validations:
                - rule: '!((has(self.maxSurge) && (type(self.maxSurge) == int ? self.maxSurge == 0 : self.maxSurge
                    == ''0%'')) && (has(self.maxUnavailable) && (type(self.maxUnavailable) == int ? self.maxUnavailable
                    == 0 : self.maxUnavailable == ''0%'')))'
                  message: maxSurge and maxUnavailable are both 0, so nothing could be replaced; set one
                    to 1
                - rule: '!has(self.steps) || size(self.steps) == 0 || !(has(self.maxSurge) && (type(self.maxSurge)
                    == int ? self.maxSurge == 0 : self.maxSurge == ''0%'')) && self.?onScheduleTimeout.orValue('''')
                    != ''ContinueWithoutSurge'' && self.?onReadyTimeout.orValue('''') != ''ContinueWithoutSurge'''
                  message: 'steps run both revisions at once, so they allow neither maxSurge: 0 nor ContinueWithoutSurge'
              routing:
                type: object
                description: How Tidegate's routers treat each component's requests.
                properties:
                  stickyHeader:
                    type: string
                    pattern: ^[A-Za-z0-9!#$%&'*+.^_`|~-]+$
                    maxLength: 128
                    description: Requests with the same value in this header go to the same revision.
                  timeoutSeconds:
                    type: integer
                    minimum: 0
                    maximum: 86400
                    description: 'The most that a request may take, waiting included. 0: no limit.'
                  protocol:
                    type: string
                    enum:
                    - HTTP
                    - OpenAI
                    description: With OpenAI, it is served at its namespace's base URL, and measured in
                      tokens.
                  models:
                    type: array
                    items:
                      type: string
                      pattern: ^[!-~]+$
                      maxLength: 256
                    maxItems: 64
                    description: The values of `model` that lead to it. Its own name by default.
                  affinity:
                    type: string
                    enum:
                    - LeastBusy
                    - Prefix
                    description: Prefix keeps a conversation on one pod. LeastBusy by default.
                  warmup:
                    type: object
                    description: How a pod that has become ready is eased into traffic.
                    properties:
                      requests:
                        type: array
                        items:
                          type: object
                          description: A request that a new pod must answer with a 2xx.
                          properties:
                            path:
                              type: string
                              pattern: ^/[!-~]*$
                              maxLength: 2048
                              description: With any query.
                            body:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              description: JSON to POST. Without it, the request is a GET.
                          required:
                          - path
                        maxItems: 16
                        description: Sent in order, before any caller's.
                      slowStart:
                        type: string
                        pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                        maxLength: 32
                        x-kubernetes-validations:
                        - rule: self.matches('[1-9]')
                          message: must be longer than zero
                        description: How long its share then takes to grow to the others'. 30s by default.
                  apiKeys:
                    type: array
                    items:
                      type: string
                      pattern: ^[0-9a-f]{64}$
                      maxLength: 64
                    minItems: 1
                    maxItems: 256
                    description: SHA-256 digests, in hex, of the bearer keys that callers need one of.
                  holdTimeout:
                    type: string
                    pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: self.matches('[1-9]')
                      message: must be longer than zero
                    description: How long a request waits for a pod. The router's flag by default.
                  drainTimeout:
                    type: string
                    pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: self.matches('[1-9]')
                      message: must be longer than zero
                    description: How long a pod's requests may delay its deletion. The controller's flag
                      by default.
                x-kubernetes-validations:
                - rule: '!has(self.models) || self.?protocol.orValue('''') == ''OpenAI'''
                  message: 'models needs protocol: OpenAI'
                - rule: self.?affinity.orValue('') != 'Prefix' || self.?protocol.orValue('') == 'OpenAI'
                  message: 'affinity: Prefix needs protocol: OpenAI'
              explainer:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: 'false'
                  message: Tidegate does not implement this field; remove it
                description: Not implemented. Setting it is refused.
              canary:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: 'false'
                  message: Tidegate does not implement this field; remove it
                description: Not implemented. Setting it is refused.
              tracing:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: 'false'
                  message: Tidegate does not implement this field; remove it
                description: Not implemented. Setting it is refused.
            required:
            - predictor
            x-kubernetes-validations:
            - rule: '!has(self.transformer) || !has(self.routing) || self.routing.?protocol.orValue('''')
                != ''OpenAI'' && !has(self.routing.warmup)'
              message: 'a transformer and its predictor take different requests, so with a transformer
                routing allows neither protocol: OpenAI nor warmup'
          status:
            type: object
            description: What is being served. Each component's KFService has the rollout in full.
            properties:
              observedGeneration:
                type: integer
                description: The generation that this status describes.
              state:
                type: string
                description: Ready, Updating, Aborted or the like, as in the metrics.
              conditions:
                type: array
                items:
                  type: object
                  description: One aspect of the object's state.
                  properties:
                    type:
                      type: string
                      description: What the condition is about.
                    status:
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      description: The cause, in one CamelCase word.
                    message:
                      type: string
                      description: The cause, for people.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: When `status` last changed.
                    observedGeneration:
                      type: integer
                      description: The generation that this describes.
                  required:
                  - type
                  - status
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: The latest observations.
              url:
                type: string
                description: For callers outside the cluster.
              address:
                type: object
                description: For callers in the cluster.
                properties:
                  url:
                    type: string
                    description: The URL.
              components:
                type: object
                additionalProperties:
                  type: object
                  description: The predictor's or the transformer's.
                  properties:
                    url:
                      type: string
                      description: Its own address, under the controller's --domain.
                    address:
                      type: object
                      description: For callers in the cluster.
                      properties:
                        url:
                          type: string
                          description: The URL.
                    latestCreatedRevision:
                      type: string
                      description: That of the last valid spec.
                    latestReadyRevision:
                      type: string
                      description: The newest that has been ready.
                    latestRolledoutRevision:
                      type: string
                      description: The last that took all traffic.
                    previousRolledoutRevision:
                      type: string
                      description: The one that did before it.
                    traffic:
                      type: array
                      items:
                        type: object
                        description: A revision's share. KServe's SDK needs `latestRevision` and `percent`
                          in every entry.
                        properties:
                          revisionName:
                            type: string
                            description: The revision.
                          percent:
                            type: integer
                            description: What the routers give it.
                          latestRevision:
                            type: boolean
                            description: Whether it is the spec's.
                          tag:
                            type: string
                            description: '`prev` on the one that has the rest of a canary''s traffic.'
                      description: The split in force.
                description: By name.
              modelStatus:
                type: object
                description: The predictor's model.
                properties:
                  transitionStatus:
                    type: string
                    description: UpToDate, InProgress, BlockedByFailedLoad or InvalidSpec.
                  states:
                    type: object
                    description: Pending, Standby, Loading, Loaded or FailedToLoad.
                    properties:
                      activeModelState:
                        type: string
                        description: Of the model that serves.
                      targetModelState:
                        type: string
                        description: Of the spec's.
                  lastFailureInfo:
                    type: object
                    description: Why the spec's model does not serve.
                    properties:
                      reason:
                        type: string
                        description: ModelLoadFailed, NoSupportingRuntime or the like.
                      message:
                        type: string
                        description: The cause, for people.
              servingRuntimeName:
                type: string
                description: The ServingRuntime that was chosen.
              clusterServingRuntimeName:
                type: string
                description: Or the ClusterServingRuntime.
              ignored:
                type: array
                items:
                  type: string
                description: The annotations that have no effect, and why.
            default:
              observedGeneration: -1
          apiVersion:
            type: string
          kind:
            type: string
        required:
        - spec
        x-kubernetes-validations:
        - rule: 'self.metadata.name.matches(''^[a-z]([-a-z0-9]*[a-z0-9])?$'') && size(self.metadata.name)
            <= (has(self.spec.transformer) ? 44 : 46)'
          message: metadata.name must be a DNS-1035 label of at most 46 characters, or 44 with a transformer
