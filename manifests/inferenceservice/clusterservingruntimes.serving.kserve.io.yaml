# Generated from controller/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterservingruntimes.serving.kserve.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/managed-by: tidegate
spec:
  group: serving.kserve.io
  scope: Cluster
  names:
    kind: ClusterServingRuntime
    listKind: ClusterServingRuntimeList
    plural: clusterservingruntimes
    singular: clusterservingruntime
    shortNames: []
    categories:
    - tidegate
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Disabled
      type: boolean
      jsonPath: .spec.disabled
    - name: ModelType
      type: string
      jsonPath: .spec.supportedModelFormats[*].name
    - name: Containers
      type: string
      jsonPath: .spec.containers[*].name
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: A model server that InferenceServices can use.
        properties:
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 253
          spec:
            type: object
            description: An edit rolls out to every InferenceService that uses it.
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
              containers:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                minItems: 1
                maxItems: 16
                description: kserve-container is the server.
              supportedModelFormats:
                type: array
                items:
                  type: object
                  description: A format that the runtime can load.
                  properties:
                    name:
                      type: string
                      description: As in an InferenceService's modelFormat.
                    version:
                      type: string
                      description: The same.
                    autoSelect:
                      type: boolean
                      description: Whether it is chosen without being named.
                    priority:
                      type: integer
                      minimum: 1
                      description: The highest is chosen.
                  required:
                  - name
                description: What it can load.
              protocolVersions:
                type: array
                items:
                  type: string
                description: What it speaks. Any, if absent.
              disabled:
                type: boolean
                description: Whether it may not be used.
              multiModel:
                type: boolean
                description: Such a runtime is never used.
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
              builtInAdapter:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: 'false'
                  message: Tidegate does not implement this field; remove it
                description: Not implemented. Setting it is refused.
              grpcDataEndpoint:
                type: string
                x-kubernetes-validations:
                - rule: 'false'
                  message: Tidegate does not implement this field; remove it
                description: Not implemented. Setting it is refused.
              grpcEndpoint:
                type: string
                x-kubernetes-validations:
                - rule: 'false'
                  message: Tidegate does not implement this field; remove it
                description: Not implemented. Setting it is refused.
              httpDataEndpoint:
                type: string
                x-kubernetes-validations:
                - rule: 'false'
                  message: Tidegate does not implement this field; remove it
                description: Not implemented. Setting it is refused.
              replicas:
                type: integer
                x-kubernetes-validations:
                - rule: 'false'
                  message: Tidegate does not implement this field; remove it
                description: Not implemented. Setting it is refused.
              storageHelper:
                type: object
                x-kubernetes-preserve-unknown-fields: true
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
            required:
            - containers
          status:
            type: object
            description: Empty.
            properties: {}
          apiVersion:
            type: string
          kind:
            type: string
        required:
        - spec
