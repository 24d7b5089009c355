# Generated from controller/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kfservices.serving.kubeflow.org
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: serving.kubeflow.org
  scope: Namespaced
  names:
    kind: KFService
    listKind: KFServiceList
    plural: kfservices
    singular: kfservice
    shortNames:
    - kfservice
    categories:
    - tidegate
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: URL
      type: string
      jsonPath: .status.url
    - name: Default Traffic
      type: integer
      jsonPath: .status.default.traffic
    - name: Canary Traffic
      type: integer
      jsonPath: .status.canary.traffic
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Default
      type: string
      jsonPath: .status.default.name
      priority: 1
    - name: Canary
      type: string
      jsonPath: .status.canary.name
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: An autoscaled model endpoint with blue-green and canary rollouts.
        properties:
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 253
          spec:
            type: object
            description: What to serve. Applying an earlier manifest is the rollback.
            properties:
              default:
                type: object
                description: The model that gets all traffic but the canary's.
                properties:
                  minReplicas:
                    type: integer
                    minimum: 0
                    maximum: 10000
                    description: The fewest replicas. 0, the default, lets an idle model stop.
                  maxReplicas:
                    type: integer
                    minimum: 0
                    maximum: 10000
                    description: 'The most replicas. 0 or absent: no limit.'
                  serviceAccountName:
                    type: string
                    maxLength: 253
                    description: The pods' identity. Its Secrets hold the storage credentials.
                  nodeSelector:
                    type: object
                    additionalProperties:
                      type: string
                    description: As in a PodSpec.
                  tolerations:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 64
                    description: As in a PodSpec.
                  priorityClassName:
                    type: string
                    maxLength: 253
                    description: As in a PodSpec.
                  affinity:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  volumes:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 64
                    description: For its containers to mount.
                  imagePullSecrets:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 64
                    description: As in a PodSpec.
                  runtimeClassName:
                    type: string
                    maxLength: 253
                    description: As in a PodSpec.
                  terminationGracePeriodSeconds:
                    type: integer
                    minimum: 0
                    description: As in a PodSpec.
                  pod:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Any other core/v1 PodSpec fields. Its containers run beside the server,
                      and its initContainers before the download. Not for a gang.
                  tensorflow:
                    type: object
                    description: A TensorFlow SavedModel.
                    properties:
                      modelUri:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: 'Where the model is: s3://, gs://, az://, http(s)://, hf://, pvc://CLAIM/PATH
                          or file://.'
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: A version in the runtime catalog. Its latest by default.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 ResourceRequirements. 1 CPU and 2Gi unless they say otherwise.
                      modelName:
                        type: string
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        maxLength: 63
                        description: Its name in URLs. The service's by default.
                      overrides:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 Container fields to merge over the catalog's. `args` are
                          appended.
                    required:
                    - modelUri
                  xgboost:
                    type: object
                    description: A saved XGBoost model.
                    properties:
                      modelUri:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: 'Where the model is: s3://, gs://, az://, http(s)://, hf://, pvc://CLAIM/PATH
                          or file://.'
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: A version in the runtime catalog. Its latest by default.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 ResourceRequirements. 1 CPU and 2Gi unless they say otherwise.
                      modelName:
                        type: string
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        maxLength: 63
                        description: Its name in URLs. The service's by default.
                      overrides:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 Container fields to merge over the catalog's. `args` are
                          appended.
                    required:
                    - modelUri
                  scikitlearn:
                    type: object
                    description: A pickled scikit-learn model.
                    properties:
                      modelUri:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: 'Where the model is: s3://, gs://, az://, http(s)://, hf://, pvc://CLAIM/PATH
                          or file://.'
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: A version in the runtime catalog. Its latest by default.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 ResourceRequirements. 1 CPU and 2Gi unless they say otherwise.
                      modelName:
                        type: string
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        maxLength: 63
                        description: Its name in URLs. The service's by default.
                      overrides:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 Container fields to merge over the catalog's. `args` are
                          appended.
                    required:
                    - modelUri
                  sklearn:
                    type: object
                    description: Another name for scikitlearn.
                    properties:
                      modelUri:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: 'Where the model is: s3://, gs://, az://, http(s)://, hf://, pvc://CLAIM/PATH
                          or file://.'
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: A version in the runtime catalog. Its latest by default.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 ResourceRequirements. 1 CPU and 2Gi unless they say otherwise.
                      modelName:
                        type: string
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        maxLength: 63
                        description: Its name in URLs. The service's by default.
                      overrides:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 Container fields to merge over the catalog's. `args` are
                          appended.
                    required:
                    - modelUri
                  pytorch:
                    type: object
                    description: A saved PyTorch model.
                    properties:
                      modelUri:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: 'Where the model is: s3://, gs://, az://, http(s)://, hf://, pvc://CLAIM/PATH
                          or file://.'
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: A version in the runtime catalog. Its latest by default.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 ResourceRequirements. 1 CPU and 2Gi unless they say otherwise.
                      modelName:
                        type: string
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        maxLength: 63
                        description: Its name in URLs. The service's by default.
                      overrides:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 Container fields to merge over the catalog's. `args` are
                          appended.
                      modelClassName:
                        type: string
                        maxLength: 253
                        description: The class that a state dict is loaded into.
                    required:
                    - modelUri
                  tensorrt:
                    type: object
                    description: A model repository for Triton.
                    properties:
                      modelUri:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: 'Where the model is: s3://, gs://, az://, http(s)://, hf://, pvc://CLAIM/PATH
                          or file://.'
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: A version in the runtime catalog. Its latest by default.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 ResourceRequirements. 1 CPU and 2Gi unless they say otherwise.
                      modelName:
                        type: string
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        maxLength: 63
                        description: Its name in URLs. The service's by default.
                      overrides:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 Container fields to merge over the catalog's. `args` are
                          appended.
                    required:
                    - modelUri
                  custom:
                    type: object
                    description: Any container that speaks HTTP.
                    properties:
                      container:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: A core/v1 Container, reached on its port, else 8080. A port named
                          grpc or h2c takes gRPC. With the variable STORAGE_URI, that model is downloaded
                          and the variable names its folder.
                    required:
                    - container
                  gang:
                    type: object
                    description: A model that spans pods. One replica is a whole copy of the template.
                    properties:
                      template:
                        type: object
                        description: A PodCliqueSet's template.
                        properties:
                          cliques:
                            type: array
                            items:
                              type: object
                              description: One role of the workload, such as frontend, leader or worker.
                              properties:
                                name:
                                  type: string
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  maxLength: 63
                                  description: Part of the names of its PodCliques and pods.
                                spec:
                                  type: object
                                  description: A number of identical pods.
                                  properties:
                                    podSpec:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        schedulerName:
                                          type: string
                                          maxLength: 253
                                          description: Picks who places the gangs. The same in all cliques.
                                      description: A core/v1 PodSpec. Changing it starts an update.
                                    roleName:
                                      type: string
                                      maxLength: 63
                                      description: What the clique does. Unique in the set.
                                    replicas:
                                      type: integer
                                      minimum: 0
                                      maximum: 10000
                                      description: Pods. 0 or absent means 1.
                                    minAvailable:
                                      type: integer
                                      minimum: 1
                                      maximum: 10000
                                      description: Pods that are placed together and must stay ready.
                                        `replicas` at creation if absent.
                                    startsAfter:
                                      type: array
                                      items:
                                        type: string
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        maxLength: 63
                                      maxItems: 32
                                      description: Cliques that must be ready first, under the Explicit
                                        type.
                                    autoScalingConfig:
                                      type: object
                                      description: Makes a HorizontalPodAutoscaler for the component.
                                      properties:
                                        maxReplicas:
                                          type: integer
                                          minimum: 1
                                          maximum: 10000
                                          description: The most replicas.
                                        minReplicas:
                                          type: integer
                                          minimum: 1
                                          maximum: 10000
                                          description: The fewest. `replicas` by default.
                                        metrics:
                                          type: array
                                          items:
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          description: autoscaling/v2 MetricSpecs, passed on as is.
                                      required:
                                      - maxReplicas
                                      x-kubernetes-validations:
                                      - rule: '!has(self.minReplicas) || self.minReplicas <= self.maxReplicas'
                                        message: minReplicas must not exceed maxReplicas
                                  required:
                                  - podSpec
                                  x-kubernetes-validations:
                                  - rule: '!has(self.minAvailable) || self.minAvailable <= (has(self.replicas)
                                      && self.replicas > 0 ? self.replicas : 1)'
                                    message: minAvailable must not exceed replicas
                                labels:
                                  type: object
                                  additionalProperties:
                                    type: string
                                  description: For its pods. Changing them starts an update.
                                annotations:
                                  type: object
                                  additionalProperties:
                                    type: string
                                  description: For its pods. Changing them starts an update.
                                rollingUpdate:
                                  type: object
                                  description: Budget and deadlines for updates. Editing it takes effect
                                    at once and restarts nothing.
                                  properties:
                                    maxSurge:
                                      x-kubernetes-int-or-string: true
                                      maxLength: 8
                                      description: 'Extra units during an update: a count, or a percentage
                                        rounded up.'
                                      x-kubernetes-validations:
                                      - rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                                        message: must be a count from 0 to 100000, or a percentage from
                                          0% to 100%
                                    maxUnavailable:
                                      x-kubernetes-int-or-string: true
                                      maxLength: 8
                                      description: 'Units that an update may take out of service: a count,
                                        or a percentage rounded down. 0 with a surge, else 1.'
                                      x-kubernetes-validations:
                                      - rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                                        message: must be a count from 0 to 100000, or a percentage from
                                          0% to 100%
                                    minReadySeconds:
                                      type: integer
                                      minimum: 0
                                      maximum: 86400
                                      description: A new unit counts once it has been ready this long.
                                    scheduleTimeout:
                                      type: string
                                      pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                                      maxLength: 32
                                      description: Time for a new unit to be placed. 10m by default.
                                      x-kubernetes-validations:
                                      - rule: self.matches('[1-9]')
                                        message: must be longer than zero
                                    readyTimeout:
                                      type: string
                                      pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                                      maxLength: 32
                                      description: Time from placed to ready. By default 30m, or the startup
                                        probe's budget plus 10m if longer. At most 5m for an error that
                                        loading time can't cure.
                                      x-kubernetes-validations:
                                      - rule: self.matches('[1-9]')
                                        message: must be longer than zero
                                    onScheduleTimeout:
                                      type: string
                                      enum:
                                      - Abort
                                      - ContinueWithoutSurge
                                      - Wait
                                      description: What happens when scheduleTimeout passes. Abort by
                                        default.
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
                                      description: After this long with no progress, UpdateInProgress
                                        turns Unknown. It only reports.
                                      x-kubernetes-validations:
                                      - rule: self.matches('[1-9]')
                                        message: must be longer than zero
                                    probation:
                                      x-kubernetes-int-or-string: true
                                      maxLength: 32
                                      description: For this long after an update completes, a crash loop
                                        or an abort still returns to the previous revision. 10m by default;
                                        0 turns it off.
                                      x-kubernetes-validations:
                                      - rule: 'type(self) == int ? self == 0 : self == ''0'' || self.matches(r''^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$'')'
                                        message: must be a duration such as 90s or 10m, or 0
                                    onNodeDrain:
                                      type: string
                                      enum:
                                      - Ignore
                                      - Surge
                                      description: Surge replaces a unit before its node is drained, and
                                        holds its eviction meanwhile. An omitted maxSurge is then at least
                                        1. Ignore by default.
                                    partition:
                                      type: integer
                                      minimum: 0
                                      maximum: 2147483647
                                      description: Units below this index stay on their revision, and
                                        the update waits until it is 0.
                                    keepSurge:
                                      type: boolean
                                      description: A surge unit stays in place of an old one, which saves
                                        loading the model once more. Indices then have gaps. An omitted
                                        maxSurge is then 1.
                                  x-kubernetes-validations:
                                  - rule: '!((has(self.maxSurge) && (type(self.maxSurge) == int ? self.maxSurge
                                      == 0 : self.maxSurge == ''0%'')) && (has(self.maxUnavailable) &&
                                      (type(self.maxUnavailable) == int ? self.maxUnavailable == 0 : self.maxUnavailable
                                      == ''0%'')))'
                                    message: maxSurge and maxUnavailable are both 0, so nothing could
                                      be replaced; set one to 1
                                  - rule: 'has(self.maxSurge) || has(self.onNodeDrain) && self.onNodeDrain
                                      == ''Surge'' || has(self.keepSurge) && self.keepSurge || !(has(self.maxUnavailable)
                                      && (type(self.maxUnavailable) == int ? self.maxUnavailable == 0
                                      : self.maxUnavailable == ''0%''))'
                                    message: maxSurge and maxUnavailable are both 0, so nothing could
                                      be replaced; set one to 1
                                topologyConstraint:
                                  type: object
                                  description: Keeps the pods of each replica together. It can't be changed
                                    after creation.
                                  properties:
                                    topologyName:
                                      type: string
                                      maxLength: 253
                                      description: The ClusterTopologyBinding. A child may inherit it.
                                    pack:
                                      type: object
                                      description: In how narrow a domain the pods of each replica go.
                                      properties:
                                        required:
                                          type: string
                                          pattern: ^[a-z][a-z0-9-]*$
                                          maxLength: 63
                                          description: Nothing is placed unless it fits in one of these.
                                        preferred:
                                          type: string
                                          pattern: ^[a-z][a-z0-9-]*$
                                          maxLength: 63
                                          description: A level to try first. Wider ones follow, up to
                                            `required`.
                                      x-kubernetes-validations:
                                      - rule: has(self.required) || has(self.preferred)
                                        message: give required, preferred or both
                                    packDomain:
                                      type: string
                                      pattern: ^[a-z][a-z0-9-]*$
                                      maxLength: 63
                                      description: The earlier name of `pack.required`.
                                  x-kubernetes-validations:
                                  - rule: has(self.pack) != has(self.packDomain)
                                    message: give pack, and leave packDomain out
                                resourceSharing:
                                  type: array
                                  items:
                                    type: object
                                    description: A ResourceClaim that pods share. It can't be changed
                                      after creation.
                                    properties:
                                      name:
                                        type: string
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        maxLength: 63
                                        description: One of the set's resourceClaimTemplates, or else
                                          a ResourceClaimTemplate.
                                      scope:
                                        type: string
                                        enum:
                                        - AllReplicas
                                        - PerReplica
                                        description: One claim for all replicas, or one for each.
                                      namespace:
                                        type: string
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        maxLength: 63
                                        description: The ResourceClaimTemplate's. The set's by default.
                                    required:
                                    - name
                                    - scope
                                  maxItems: 16
                                  x-kubernetes-list-type: map
                                  x-kubernetes-list-map-keys:
                                  - name
                                  description: Claims for its pods.
                              required:
                              - name
                              - spec
                            minItems: 1
                            maxItems: 32
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                            description: The roles.
                          podCliqueScalingGroups:
                            type: array
                            items:
                              type: object
                              description: Cliques that scale and update as one, such as a leader and
                                its workers.
                              properties:
                                name:
                                  type: string
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  maxLength: 63
                                  description: Part of the names of its children.
                                cliqueNames:
                                  type: array
                                  items:
                                    type: string
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    maxLength: 63
                                  minItems: 1
                                  maxItems: 32
                                  description: Its members.
                                annotations:
                                  type: object
                                  additionalProperties:
                                    type: string
                                  description: For the PodCliqueScalingGroup.
                                replicas:
                                  type: integer
                                  minimum: 0
                                  maximum: 10000
                                  default: 1
                                  description: Copies of the members. 0 parks the group.
                                minAvailable:
                                  type: integer
                                  minimum: 1
                                  maximum: 10000
                                  default: 1
                                  description: Replicas that must stay ready. At creation, also the base
                                    gang's share.
                                scaleConfig:
                                  type: object
                                  description: Makes a HorizontalPodAutoscaler for the component.
                                  properties:
                                    maxReplicas:
                                      type: integer
                                      minimum: 1
                                      maximum: 10000
                                      description: The most replicas.
                                    minReplicas:
                                      type: integer
                                      minimum: 1
                                      maximum: 10000
                                      description: The fewest. `replicas` by default.
                                    metrics:
                                      type: array
                                      items:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      description: autoscaling/v2 MetricSpecs, passed on as is.
                                  required:
                                  - maxReplicas
                                  x-kubernetes-validations:
                                  - rule: '!has(self.minReplicas) || self.minReplicas <= self.maxReplicas'
                                    message: minReplicas must not exceed maxReplicas
                                restartPolicy:
                                  type: string
                                  enum:
                                  - None
                                  - RecreateGroupAfterStart
                                  - RecreateGroupOnPodRestart
                                  description: 'Whether a replica is restarted whole when one of its pods
                                    is deleted or a container restarts: never (None, the default), always,
                                    or only once all have started. Editing it restarts nothing.'
                                rollingUpdate:
                                  type: object
                                  description: Budget and deadlines for updates. Editing it takes effect
                                    at once and restarts nothing.
                                  properties:
                                    maxSurge:
                                      x-kubernetes-int-or-string: true
                                      maxLength: 8
                                      description: 'Extra units during an update: a count, or a percentage
                                        rounded up.'
                                      x-kubernetes-validations:
                                      - rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                                        message: must be a count from 0 to 100000, or a percentage from
                                          0% to 100%
                                    maxUnavailable:
                                      x-kubernetes-int-or-string: true
                                      maxLength: 8
                                      description: 'Units that an update may take out of service: a count,
                                        or a percentage rounded down. 0 with a surge, else 1.'
                                      x-kubernetes-validations:
                                      - rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                                        message: must be a count from 0 to 100000, or a percentage from
                                          0% to 100%
                                    minReadySeconds:
                                      type: integer
                                      minimum: 0
                                      maximum: 86400
                                      description: A new unit counts once it has been ready this long.
                                    scheduleTimeout:
                                      type: string
                                      pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                                      maxLength: 32
                                      description: Time for a new unit to be placed. 10m by default.
                                      x-kubernetes-validations:
                                      - rule: self.matches('[1-9]')
                                        message: must be longer than zero
                                    readyTimeout:
                                      type: string
                                      pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                                      maxLength: 32
                                      description: Time from placed to ready. By default 30m, or the startup
                                        probe's budget plus 10m if longer. At most 5m for an error that
                                        loading time can't cure.
                                      x-kubernetes-validations:
                                      - rule: self.matches('[1-9]')
                                        message: must be longer than zero
                                    onScheduleTimeout:
                                      type: string
                                      enum:
                                      - Abort
                                      - ContinueWithoutSurge
                                      - Wait
                                      description: What happens when scheduleTimeout passes. Abort by
                                        default.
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
                                      description: After this long with no progress, UpdateInProgress
                                        turns Unknown. It only reports.
                                      x-kubernetes-validations:
                                      - rule: self.matches('[1-9]')
                                        message: must be longer than zero
                                    probation:
                                      x-kubernetes-int-or-string: true
                                      maxLength: 32
                                      description: For this long after an update completes, a crash loop
                                        or an abort still returns to the previous revision. 10m by default;
                                        0 turns it off.
                                      x-kubernetes-validations:
                                      - rule: 'type(self) == int ? self == 0 : self == ''0'' || self.matches(r''^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$'')'
                                        message: must be a duration such as 90s or 10m, or 0
                                    onNodeDrain:
                                      type: string
                                      enum:
                                      - Ignore
                                      - Surge
                                      description: Surge replaces a unit before its node is drained, and
                                        holds its eviction meanwhile. An omitted maxSurge is then at least
                                        1. Ignore by default.
                                    partition:
                                      type: integer
                                      minimum: 0
                                      maximum: 2147483647
                                      description: Units below this index stay on their revision, and
                                        the update waits until it is 0.
                                    keepSurge:
                                      type: boolean
                                      description: A surge unit stays in place of an old one, which saves
                                        loading the model once more. Indices then have gaps. An omitted
                                        maxSurge is then 1.
                                  x-kubernetes-validations:
                                  - rule: '!((has(self.maxSurge) && (type(self.maxSurge) == int ? self.maxSurge
                                      == 0 : self.maxSurge == ''0%'')) && (has(self.maxUnavailable) &&
                                      (type(self.maxUnavailable) == int ? self.maxUnavailable == 0 : self.maxUnavailable
                                      == ''0%'')))'
                                    message: maxSurge and maxUnavailable are both 0, so nothing could
                                      be replaced; set one to 1
                                  - rule: 'has(self.maxSurge) || has(self.onNodeDrain) && self.onNodeDrain
                                      == ''Surge'' || has(self.keepSurge) && self.keepSurge || !(has(self.maxUnavailable)
                                      && (type(self.maxUnavailable) == int ? self.maxUnavailable == 0
                                      : self.maxUnavailable == ''0%''))'
                                    message: maxSurge and maxUnavailable are both 0, so nothing could
                                      be replaced; set one to 1
                                topologyConstraint:
                                  type: object
                                  description: Keeps the pods of each replica together. It can't be changed
                                    after creation.
                                  properties:
                                    topologyName:
                                      type: string
                                      maxLength: 253
                                      description: The ClusterTopologyBinding. A child may inherit it.
                                    pack:
                                      type: object
                                      description: In how narrow a domain the pods of each replica go.
                                      properties:
                                        required:
                                          type: string
                                          pattern: ^[a-z][a-z0-9-]*$
                                          maxLength: 63
                                          description: Nothing is placed unless it fits in one of these.
                                        preferred:
                                          type: string
                                          pattern: ^[a-z][a-z0-9-]*$
                                          maxLength: 63
                                          description: A level to try first. Wider ones follow, up to
                                            `required`.
                                      x-kubernetes-validations:
                                      - rule: has(self.required) || has(self.preferred)
                                        message: give required, preferred or both
                                    packDomain:
                                      type: string
                                      pattern: ^[a-z][a-z0-9-]*$
                                      maxLength: 63
                                      description: The earlier name of `pack.required`.
                                  x-kubernetes-validations:
                                  - rule: has(self.pack) != has(self.packDomain)
                                    message: give pack, and leave packDomain out
                                resourceSharing:
                                  type: array
                                  items:
                                    type: object
                                    description: A ResourceClaim that pods share. It can't be changed
                                      after creation.
                                    properties:
                                      name:
                                        type: string
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        maxLength: 63
                                        description: One of the set's resourceClaimTemplates, or else
                                          a ResourceClaimTemplate.
                                      scope:
                                        type: string
                                        enum:
                                        - AllReplicas
                                        - PerReplica
                                        description: One claim for all replicas, or one for each.
                                      namespace:
                                        type: string
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        maxLength: 63
                                        description: The ResourceClaimTemplate's. The set's by default.
                                      filter:
                                        type: object
                                        description: Which cliques get the claim.
                                        properties:
                                          childCliqueNames:
                                            type: array
                                            items:
                                              type: string
                                            maxItems: 32
                                            description: These cliques do.
                                    required:
                                    - name
                                    - scope
                                  maxItems: 16
                                  x-kubernetes-list-type: map
                                  x-kubernetes-list-map-keys:
                                  - name
                                  description: Claims for its pods.
                              required:
                              - name
                              - cliqueNames
                              x-kubernetes-validations:
                              - rule: self.replicas == 0 || self.minAvailable <= self.replicas
                                message: minAvailable must not exceed replicas
                            maxItems: 32
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                            description: The groups.
                          cliqueStartupType:
                            type: string
                            enum:
                            - CliqueStartupTypeAnyOrder
                            - CliqueStartupTypeExplicit
                            - CliqueStartupTypeInOrder
                            default: CliqueStartupTypeAnyOrder
                            description: In which order cliques start.
                          priorityClassName:
                            type: string
                            maxLength: 253
                            description: The priority of the gangs. Changing it starts an update.
                          headlessServiceConfig:
                            type: object
                            description: Settings of the Service that gives a set replica's pods their
                              DNS names.
                            properties:
                              publishNotReadyAddresses:
                                type: boolean
                                default: true
                                description: Whether pods resolve before they are ready.
                          terminationDelay:
                            type: string
                            pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                            maxLength: 32
                            description: How long a gang may stay below minAvailable before it is recreated.
                              4h by default. A gang that is still loading for the first time is left alone.
                            x-kubernetes-validations:
                            - rule: self.matches('[1-9]')
                              message: must be longer than zero
                          restartPolicy:
                            type: string
                            enum:
                            - None
                            - RecreateGroupAfterStart
                            - RecreateGroupOnPodRestart
                            description: 'Whether a set replica is restarted whole when one of its pods
                              is deleted or a container restarts: never (None, the default), always, or
                              only once all have started. Editing it restarts nothing.'
                          topologyConstraint:
                            type: object
                            description: Keeps the pods of each replica together. It can't be changed
                              after creation.
                            properties:
                              topologyName:
                                type: string
                                maxLength: 253
                                description: The ClusterTopologyBinding. A child may inherit it.
                              pack:
                                type: object
                                description: In how narrow a domain the pods of each replica go.
                                properties:
                                  required:
                                    type: string
                                    pattern: ^[a-z][a-z0-9-]*$
                                    maxLength: 63
                                    description: Nothing is placed unless it fits in one of these.
                                  preferred:
                                    type: string
                                    pattern: ^[a-z][a-z0-9-]*$
                                    maxLength: 63
                                    description: A level to try first. Wider ones follow, up to `required`.
                                x-kubernetes-validations:
                                - rule: has(self.required) || has(self.preferred)
                                  message: give required, preferred or both
                              packDomain:
                                type: string
                                pattern: ^[a-z][a-z0-9-]*$
                                maxLength: 63
                                description: The earlier name of `pack.required`.
                            x-kubernetes-validations:
                            - rule: has(self.pack) != has(self.packDomain)
                              message: give pack, and leave packDomain out
                          resourceClaimTemplates:
                            type: array
                            items:
                              type: object
                              description: A template that `resourceSharing` can name.
                              properties:
                                name:
                                  type: string
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  maxLength: 63
                                  description: Part of its claims' names.
                                templateSpec:
                                  type: object
                                  description: A resource.k8s.io/v1 ResourceClaimTemplateSpec.
                                  properties:
                                    spec:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: A ResourceClaimSpec.
                                    metadata:
                                      type: object
                                      description: What each claim gets.
                                      properties:
                                        labels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                          description: For the claims.
                                        annotations:
                                          type: object
                                          additionalProperties:
                                            type: string
                                          description: For the claims.
                                  required:
                                  - spec
                              required:
                              - name
                              - templateSpec
                            maxItems: 16
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                            description: For `resourceSharing` to name.
                          resourceSharing:
                            type: array
                            items:
                              type: object
                              description: A ResourceClaim that pods share. It can't be changed after
                                creation.
                              properties:
                                name:
                                  type: string
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  maxLength: 63
                                  description: One of the set's resourceClaimTemplates, or else a ResourceClaimTemplate.
                                scope:
                                  type: string
                                  enum:
                                  - AllReplicas
                                  - PerReplica
                                  description: One claim for all replicas, or one for each.
                                namespace:
                                  type: string
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  maxLength: 63
                                  description: The ResourceClaimTemplate's. The set's by default.
                                filter:
                                  type: object
                                  description: Which cliques get the claim.
                                  properties:
                                    childCliqueNames:
                                      type: array
                                      items:
                                        type: string
                                      maxItems: 32
                                      description: These cliques do.
                                    childScalingGroupNames:
                                      type: array
                                      items:
                                        type: string
                                      maxItems: 32
                                      description: So do the members of these groups.
                              required:
                              - name
                              - scope
                            maxItems: 16
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                            description: Claims for its pods.
                        required:
                        - cliques
                        x-kubernetes-validations:
                        - rule: '!has(self.podCliqueScalingGroups) || self.podCliqueScalingGroups.all(g,
                            g.cliqueNames.all(n, self.cliques.exists(c, c.name == n)))'
                          message: podCliqueScalingGroups[].cliqueNames must name cliques of this template
                      serve:
                        type: object
                        description: Where a gang takes requests.
                        properties:
                          clique:
                            type: string
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            maxLength: 63
                            description: The clique whose pods serve.
                          port:
                            type: integer
                            minimum: 1
                            maximum: 65535
                            description: Their port.
                        required:
                        - clique
                    required:
                    - template
                    - serve
                    x-kubernetes-validations:
                    - rule: self.template.cliques.exists(c, c.name == self.serve.clique)
                      message: serve.clique must name a clique of the template
                  explain:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                x-kubernetes-validations:
                - rule: '[has(self.tensorflow), has(self.xgboost), has(self.scikitlearn), has(self.sklearn),
                    has(self.pytorch), has(self.tensorrt), has(self.custom), has(self.gang)].exists_one(set,
                    set)'
                  message: needs exactly one of tensorflow, xgboost, scikitlearn, sklearn, pytorch, tensorrt,
                    custom, gang
                - rule: self.?maxReplicas.orValue(0) == 0 || self.?minReplicas.orValue(0) <= self.maxReplicas
                  message: minReplicas must not exceed maxReplicas
                - rule: '!has(self.gang) || has(self.minReplicas) && self.?maxReplicas.orValue(0) > 0'
                  message: a gang needs minReplicas, and maxReplicas above 0
              canary:
                type: object
                description: A second model, with its own address and a share of the traffic.
                properties:
                  minReplicas:
                    type: integer
                    minimum: 0
                    maximum: 10000
                    description: The fewest replicas. 0, the default, lets an idle model stop.
                  maxReplicas:
                    type: integer
                    minimum: 0
                    maximum: 10000
                    description: 'The most replicas. 0 or absent: no limit.'
                  serviceAccountName:
                    type: string
                    maxLength: 253
                    description: The pods' identity. Its Secrets hold the storage credentials.
                  nodeSelector:
                    type: object
                    additionalProperties:
                      type: string
                    description: As in a PodSpec.
                  tolerations:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 64
                    description: As in a PodSpec.
                  priorityClassName:
                    type: string
                    maxLength: 253
                    description: As in a PodSpec.
                  affinity:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a PodSpec.
                  volumes:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 64
                    description: For its containers to mount.
                  imagePullSecrets:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 64
                    description: As in a PodSpec.
                  runtimeClassName:
                    type: string
                    maxLength: 253
                    description: As in a PodSpec.
                  terminationGracePeriodSeconds:
                    type: integer
                    minimum: 0
                    description: As in a PodSpec.
                  pod:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Any other core/v1 PodSpec fields. Its containers run beside the server,
                      and its initContainers before the download. Not for a gang.
                  tensorflow:
                    type: object
                    description: A TensorFlow SavedModel.
                    properties:
                      modelUri:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: 'Where the model is: s3://, gs://, az://, http(s)://, hf://, pvc://CLAIM/PATH
                          or file://.'
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: A version in the runtime catalog. Its latest by default.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 ResourceRequirements. 1 CPU and 2Gi unless they say otherwise.
                      modelName:
                        type: string
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        maxLength: 63
                        description: Its name in URLs. The service's by default.
                      overrides:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 Container fields to merge over the catalog's. `args` are
                          appended.
                    required:
                    - modelUri
                  xgboost:
                    type: object
                    description: A saved XGBoost model.
                    properties:
                      modelUri:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: 'Where the model is: s3://, gs://, az://, http(s)://, hf://, pvc://CLAIM/PATH
                          or file://.'
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: A version in the runtime catalog. Its latest by default.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 ResourceRequirements. 1 CPU and 2Gi unless they say otherwise.
                      modelName:
                        type: string
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        maxLength: 63
                        description: Its name in URLs. The service's by default.
                      overrides:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 Container fields to merge over the catalog's. `args` are
                          appended.
                    required:
                    - modelUri
                  scikitlearn:
                    type: object
                    description: A pickled scikit-learn model.
                    properties:
                      modelUri:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: 'Where the model is: s3://, gs://, az://, http(s)://, hf://, pvc://CLAIM/PATH
                          or file://.'
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: A version in the runtime catalog. Its latest by default.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 ResourceRequirements. 1 CPU and 2Gi unless they say otherwise.
                      modelName:
                        type: string
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        maxLength: 63
                        description: Its name in URLs. The service's by default.
                      overrides:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 Container fields to merge over the catalog's. `args` are
                          appended.
                    required:
                    - modelUri
                  sklearn:
                    type: object
                    description: Another name for scikitlearn.
                    properties:
                      modelUri:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: 'Where the model is: s3://, gs://, az://, http(s)://, hf://, pvc://CLAIM/PATH
                          or file://.'
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: A version in the runtime catalog. Its latest by default.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 ResourceRequirements. 1 CPU and 2Gi unless they say otherwise.
                      modelName:
                        type: string
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        maxLength: 63
                        description: Its name in URLs. The service's by default.
                      overrides:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 Container fields to merge over the catalog's. `args` are
                          appended.
                    required:
                    - modelUri
                  pytorch:
                    type: object
                    description: A saved PyTorch model.
                    properties:
                      modelUri:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: 'Where the model is: s3://, gs://, az://, http(s)://, hf://, pvc://CLAIM/PATH
                          or file://.'
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: A version in the runtime catalog. Its latest by default.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 ResourceRequirements. 1 CPU and 2Gi unless they say otherwise.
                      modelName:
                        type: string
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        maxLength: 63
                        description: Its name in URLs. The service's by default.
                      overrides:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 Container fields to merge over the catalog's. `args` are
                          appended.
                      modelClassName:
                        type: string
                        maxLength: 253
                        description: The class that a state dict is loaded into.
                    required:
                    - modelUri
                  tensorrt:
                    type: object
                    description: A model repository for Triton.
                    properties:
                      modelUri:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: 'Where the model is: s3://, gs://, az://, http(s)://, hf://, pvc://CLAIM/PATH
                          or file://.'
                      runtimeVersion:
                        type: string
                        maxLength: 128
                        description: A version in the runtime catalog. Its latest by default.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 ResourceRequirements. 1 CPU and 2Gi unless they say otherwise.
                      modelName:
                        type: string
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        maxLength: 63
                        description: Its name in URLs. The service's by default.
                      overrides:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: core/v1 Container fields to merge over the catalog's. `args` are
                          appended.
                    required:
                    - modelUri
                  custom:
                    type: object
                    description: Any container that speaks HTTP.
                    properties:
                      container:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: A core/v1 Container, reached on its port, else 8080. A port named
                          grpc or h2c takes gRPC. With the variable STORAGE_URI, that model is downloaded
                          and the variable names its folder.
                    required:
                    - container
                  gang:
                    type: object
                    description: A model that spans pods. One replica is a whole copy of the template.
                    properties:
                      template:
                        type: object
                        description: A PodCliqueSet's template.
                        properties:
                          cliques:
                            type: array
                            items:
                              type: object
                              description: One role of the workload, such as frontend, leader or worker.
                              properties:
                                name:
                                  type: string
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  maxLength: 63
                                  description: Part of the names of its PodCliques and pods.
                                spec:
                                  type: object
                                  description: A number of identical pods.
                                  properties:
                                    podSpec:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        schedulerName:
                                          type: string
                                          maxLength: 253
                                          description: Picks who places the gangs. The same in all cliques.
                                      description: A core/v1 PodSpec. Changing it starts an update.
                                    roleName:
                                      type: string
                                      maxLength: 63
                                      description: What the clique does. Unique in the set.
                                    replicas:
                                      type: integer
                                      minimum: 0
                                      maximum: 10000
                                      description: Pods. 0 or absent means 1.
                                    minAvailable:
                                      type: integer
                                      minimum: 1
                                      maximum: 10000
                                      description: Pods that are placed together and must stay ready.
                                        `replicas` at creation if absent.
                                    startsAfter:
                                      type: array
                                      items:
                                        type: string
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        maxLength: 63
                                      maxItems: 32
                                      description: Cliques that must be ready first, under the Explicit
                                        type.
                                    autoScalingConfig:
                                      type: object
                                      description: Makes a HorizontalPodAutoscaler for the component.
                                      properties:
                                        maxReplicas:
                                          type: integer
                                          minimum: 1
                                          maximum: 10000
                                          description: The most replicas.
                                        minReplicas:
                                          type: integer
                                          minimum: 1
                                          maximum: 10000
                                          description: The fewest. `replicas` by default.
                                        metrics:
                                          type: array
                                          items:
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          description: autoscaling/v2 MetricSpecs, passed on as is.
                                      required:
                                      - maxReplicas
                                      x-kubernetes-validations:
                                      - rule: '!has(self.minReplicas) || self.minReplicas <= self.maxReplicas'
                                        message: minReplicas must not exceed maxReplicas
                                  required:
                                  - podSpec
                                  x-kubernetes-validations:
                                  - rule: '!has(self.minAvailable) || self.minAvailable <= (has(self.replicas)
                                      && self.replicas > 0 ? self.replicas : 1)'
                                    message: minAvailable must not exceed replicas
                                labels:
                                  type: object
                                  additionalProperties:
                                    type: string
                                  description: For its pods. Changing them starts an update.
                                annotations:
                                  type: object
                                  additionalProperties:
                                    type: string
                                  description: For its pods. Changing them starts an update.
                                rollingUpdate:
                                  type: object
                                  description: Budget and deadlines for updates. Editing it takes effect
                                    at once and restarts nothing.
                                  properties:
                                    maxSurge:
                                      x-kubernetes-int-or-string: true
                                      maxLength: 8
                                      description: 'Extra units during an update: a count, or a percentage
                                        rounded up.'
                                      x-kubernetes-validations:
                                      - rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                                        message: must be a count from 0 to 100000, or a percentage from
                                          0% to 100%
                                    maxUnavailable:
                                      x-kubernetes-int-or-string: true
                                      maxLength: 8
                                      description: 'Units that an update may take out of service: a count,
                                        or a percentage rounded down. 0 with a surge, else 1.'
                                      x-kubernetes-validations:
                                      - rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                                        message: must be a count from 0 to 100000, or a percentage from
                                          0% to 100%
                                    minReadySeconds:
                                      type: integer
                                      minimum: 0
                                      maximum: 86400
                                      description: A new unit counts once it has been ready this long.
                                    scheduleTimeout:
                                      type: string
                                      pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                                      maxLength: 32
                                      description: Time for a new unit to be placed. 10m by default.
                                      x-kubernetes-validations:
                                      - rule: self.matches('[1-9]')
                                        message: must be longer than zero
                                    readyTimeout:
                                      type: string
                                      pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                                      maxLength: 32
                                      description: Time from placed to ready. By default 30m, or the startup
                                        probe's budget plus 10m if longer. At most 5m for an error that
                                        loading time can't cure.
                                      x-kubernetes-validations:
                                      - rule: self.matches('[1-9]')
                                        message: must be longer than zero
                                    onScheduleTimeout:
                                      type: string
                                      enum:
                                      - Abort
                                      - ContinueWithoutSurge
                                      - Wait
                                      description: What happens when scheduleTimeout passes. Abort by
                                        default.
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
                                      description: After this long with no progress, UpdateInProgress
                                        turns Unknown. It only reports.
                                      x-kubernetes-validations:
                                      - rule: self.matches('[1-9]')
                                        message: must be longer than zero
                                    probation:
                                      x-kubernetes-int-or-string: true
                                      maxLength: 32
                                      description: For this long after an update completes, a crash loop
                                        or an abort still returns to the previous revision. 10m by default;
                                        0 turns it off.
                                      x-kubernetes-validations:
                                      - rule: 'type(self) == int ? self == 0 : self == ''0'' || self.matches(r''^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$'')'
                                        message: must be a duration such as 90s or 10m, or 0
                                    onNodeDrain:
                                      type: string
                                      enum:
                                      - Ignore
                                      - Surge
                                      description: Surge replaces a unit before its node is drained, and
                                        holds its eviction meanwhile. An omitted maxSurge is then at least
                                        1. Ignore by default.
                                    partition:
                                      type: integer
                                      minimum: 0
                                      maximum: 2147483647
                                      description: Units below this index stay on their revision, and
                                        the update waits until it is 0.
                                    keepSurge:
                                      type: boolean
                                      description: A surge unit stays in place of an old one, which saves
                                        loading the model once more. Indices then have gaps. An omitted
                                        maxSurge is then 1.
                                  x-kubernetes-validations:
                                  - rule: '!((has(self.maxSurge) && (type(self.maxSurge) == int ? self.maxSurge
                                      == 0 : self.maxSurge == ''0%'')) && (has(self.maxUnavailable) &&
                                      (type(self.maxUnavailable) == int ? self.maxUnavailable == 0 : self.maxUnavailable
                                      == ''0%'')))'
                                    message: maxSurge and maxUnavailable are both 0, so nothing could
                                      be replaced; set one to 1
                                  - rule: 'has(self.maxSurge) || has(self.onNodeDrain) && self.onNodeDrain
                                      == ''Surge'' || has(self.keepSurge) && self.keepSurge || !(has(self.maxUnavailable)
                                      && (type(self.maxUnavailable) == int ? self.maxUnavailable == 0
                                      : self.maxUnavailable == ''0%''))'
                                    message: maxSurge and maxUnavailable are both 0, so nothing could
                                      be replaced; set one to 1
                                topologyConstraint:
                                  type: object
                                  description: Keeps the pods of each replica together. It can't be changed
                                    after creation.
                                  properties:
                                    topologyName:
                                      type: string
                                      maxLength: 253
                                      description: The ClusterTopologyBinding. A child may inherit it.
                                    pack:
                                      type: object
                                      description: In how narrow a domain the pods of each replica go.
                                      properties:
                                        required:
                                          type: string
                                          pattern: ^[a-z][a-z0-9-]*$
                                          maxLength: 63
                                          description: Nothing is placed unless it fits in one of these.
                                        preferred:
                                          type: string
                                          pattern: ^[a-z][a-z0-9-]*$
                                          maxLength: 63
                                          description: A level to try first. Wider ones follow, up to
                                            `required`.
                                      x-kubernetes-validations:
                                      - rule: has(self.required) || has(self.preferred)
                                        message: give required, preferred or both
                                    packDomain:
                                      type: string
                                      pattern: ^[a-z][a-z0-9-]*$
                                      maxLength: 63
                                      description: The earlier name of `pack.required`.
                                  x-kubernetes-validations:
                                  - rule: has(self.pack) != has(self.packDomain)
                                    message: give pack, and leave packDomain out
                                resourceSharing:
                                  type: array
                                  items:
                                    type: object
                                    description: A ResourceClaim that pods share. It can't be changed
                                      after creation.
                                    properties:
                                      name:
                                        type: string
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        maxLength: 63
                                        description: One of the set's resourceClaimTemplates, or else
                                          a ResourceClaimTemplate.
                                      scope:
                                        type: string
                                        enum:
                                        - AllReplicas
                                        - PerReplica
                                        description: One claim for all replicas, or one for each.
                                      namespace:
                                        type: string
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        maxLength: 63
                                        description: The ResourceClaimTemplate's. The set's by default.
                                    required:
                                    - name
                                    - scope
                                  maxItems: 16
                                  x-kubernetes-list-type: map
                                  x-kubernetes-list-map-keys:
                                  - name
                                  description: Claims for its pods.
                              required:
                              - name
                              - spec
                            minItems: 1
                            maxItems: 32
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                            description: The roles.
                          podCliqueScalingGroups:
                            type: array
                            items:
                              type: object
                              description: Cliques that scale and update as one, such as a leader and
                                its workers.
                              properties:
                                name:
                                  type: string
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  maxLength: 63
                                  description: Part of the names of its children.
                                cliqueNames:
                                  type: array
                                  items:
                                    type: string
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    maxLength: 63
                                  minItems: 1
                                  maxItems: 32
                                  description: Its members.
                                annotations:
                                  type: object
                                  additionalProperties:
                                    type: string
                                  description: For the PodCliqueScalingGroup.
                                replicas:
                                  type: integer
                                  minimum: 0
                                  maximum: 10000
                                  default: 1
                                  description: Copies of the members. 0 parks the group.
                                minAvailable:
                                  type: integer
                                  minimum: 1
                                  maximum: 10000
                                  default: 1
                                  description: Replicas that must stay ready. At creation, also the base
                                    gang's share.
                                scaleConfig:
                                  type: object
                                  description: Makes a HorizontalPodAutoscaler for the component.
                                  properties:
                                    maxReplicas:
                                      type: integer
                                      minimum: 1
                                      maximum: 10000
                                      description: The most replicas.
                                    minReplicas:
                                      type: integer
                                      minimum: 1
                                      maximum: 10000
                                      description: The fewest. `replicas` by default.
                                    metrics:
                                      type: array
                                      items:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      description: autoscaling/v2 MetricSpecs, passed on as is.
                                  required:
                                  - maxReplicas
                                  x-kubernetes-validations:
                                  - rule: '!has(self.minReplicas) || self.minReplicas <= self.maxReplicas'
                                    message: minReplicas must not exceed maxReplicas
                                restartPolicy:
                                  type: string
                                  enum:
                                  - None
                                  - RecreateGroupAfterStart
                                  - RecreateGroupOnPodRestart
                                  description: 'Whether a replica is restarted whole when one of its pods
                                    is deleted or a container restarts: never (None, the default), always,
                                    or only once all have started. Editing it restarts nothing.'
                                rollingUpdate:
                                  type: object
                                  description: Budget and deadlines for updates. Editing it takes effect
                                    at once and restarts nothing.
                                  properties:
                                    maxSurge:
                                      x-kubernetes-int-or-string: true
                                      maxLength: 8
                                      description: 'Extra units during an update: a count, or a percentage
                                        rounded up.'
                                      x-kubernetes-validations:
                                      - rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                                        message: must be a count from 0 to 100000, or a percentage from
                                          0% to 100%
                                    maxUnavailable:
                                      x-kubernetes-int-or-string: true
                                      maxLength: 8
                                      description: 'Units that an update may take out of service: a count,
                                        or a percentage rounded down. 0 with a surge, else 1.'
                                      x-kubernetes-validations:
                                      - rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                                        message: must be a count from 0 to 100000, or a percentage from
                                          0% to 100%
                                    minReadySeconds:
                                      type: integer
                                      minimum: 0
                                      maximum: 86400
                                      description: A new unit counts once it has been ready this long.
                                    scheduleTimeout:
                                      type: string
                                      pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                                      maxLength: 32
                                      description: Time for a new unit to be placed. 10m by default.
                                      x-kubernetes-validations:
                                      - rule: self.matches('[1-9]')
                                        message: must be longer than zero
                                    readyTimeout:
                                      type: string
                                      pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                                      maxLength: 32
                                      description: Time from placed to ready. By default 30m, or the startup
                                        probe's budget plus 10m if longer. At most 5m for an error that
                                        loading time can't cure.
                                      x-kubernetes-validations:
                                      - rule: self.matches('[1-9]')
                                        message: must be longer than zero
                                    onScheduleTimeout:
                                      type: string
                                      enum:
                                      - Abort
                                      - ContinueWithoutSurge
                                      - Wait
                                      description: What happens when scheduleTimeout passes. Abort by
                                        default.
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
                                      description: After this long with no progress, UpdateInProgress
                                        turns Unknown. It only reports.
                                      x-kubernetes-validations:
                                      - rule: self.matches('[1-9]')
                                        message: must be longer than zero
                                    probation:
                                      x-kubernetes-int-or-string: true
                                      maxLength: 32
                                      description: For this long after an update completes, a crash loop
                                        or an abort still returns to the previous revision. 10m by default;
                                        0 turns it off.
                                      x-kubernetes-validations:
                                      - rule: 'type(self) == int ? self == 0 : self == ''0'' || self.matches(r''^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$'')'
                                        message: must be a duration such as 90s or 10m, or 0
                                    onNodeDrain:
                                      type: string
                                      enum:
                                      - Ignore
                                      - Surge
                                      description: Surge replaces a unit before its node is drained, and
                                        holds its eviction meanwhile. An omitted maxSurge is then at least
                                        1. Ignore by default.
                                    partition:
                                      type: integer
                                      minimum: 0
                                      maximum: 2147483647
                                      description: Units below this index stay on their revision, and
                                        the update waits until it is 0.
                                    keepSurge:
                                      type: boolean
                                      description: A surge unit stays in place of an old one, which saves
                                        loading the model once more. Indices then have gaps. An omitted
                                        maxSurge is then 1.
                                  x-kubernetes-validations:
                                  - rule: '!((has(self.maxSurge) && (type(self.maxSurge) == int ? self.maxSurge
                                      == 0 : self.maxSurge == ''0%'')) && (has(self.maxUnavailable) &&
                                      (type(self.maxUnavailable) == int ? self.maxUnavailable == 0 : self.maxUnavailable
                                      == ''0%'')))'
                                    message: maxSurge and maxUnavailable are both 0, so nothing could
                                      be replaced; set one to 1
                                  - rule: 'has(self.maxSurge) || has(self.onNodeDrain) && self.onNodeDrain
                                      == ''Surge'' || has(self.keepSurge) && self.keepSurge || !(has(self.maxUnavailable)
                                      && (type(self.maxUnavailable) == int ? self.maxUnavailable == 0
                                      : self.maxUnavailable == ''0%''))'
                                    message: maxSurge and maxUnavailable are both 0, so nothing could
                                      be replaced; set one to 1
                                topologyConstraint:
                                  type: object
                                  description: Keeps the pods of each replica together. It can't be changed
                                    after creation.
                                  properties:
                                    topologyName:
                                      type: string
                                      maxLength: 253
                                      description: The ClusterTopologyBinding. A child may inherit it.
                                    pack:
                                      type: object
                                      description: In how narrow a domain the pods of each replica go.
                                      properties:
                                        required:
                                          type: string
                                          pattern: ^[a-z][a-z0-9-]*$
                                          maxLength: 63
                                          description: Nothing is placed unless it fits in one of these.
                                        preferred:
                                          type: string
                                          pattern: ^[a-z][a-z0-9-]*$
                                          maxLength: 63
                                          description: A level to try first. Wider ones follow, up to
                                            `required`.
                                      x-kubernetes-validations:
                                      - rule: has(self.required) || has(self.preferred)
                                        message: give required, preferred or both
                                    packDomain:
                                      type: string
                                      pattern: ^[a-z][a-z0-9-]*$
                                      maxLength: 63
                                      description: The earlier name of `pack.required`.
                                  x-kubernetes-validations:
                                  - rule: has(self.pack) != has(self.packDomain)
                                    message: give pack, and leave packDomain out
                                resourceSharing:
                                  type: array
                                  items:
                                    type: object
                                    description: A ResourceClaim that pods share. It can't be changed
                                      after creation.
                                    properties:
                                      name:
                                        type: string
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        maxLength: 63
                                        description: One of the set's resourceClaimTemplates, or else
                                          a ResourceClaimTemplate.
                                      scope:
                                        type: string
                                        enum:
                                        - AllReplicas
                                        - PerReplica
                                        description: One claim for all replicas, or one for each.
                                      namespace:
                                        type: string
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        maxLength: 63
                                        description: The ResourceClaimTemplate's. The set's by default.
                                      filter:
                                        type: object
                                        description: Which cliques get the claim.
                                        properties:
                                          childCliqueNames:
                                            type: array
                                            items:
                                              type: string
                                            maxItems: 32
                                            description: These cliques do.
                                    required:
                                    - name
                                    - scope
                                  maxItems: 16
                                  x-kubernetes-list-type: map
                                  x-kubernetes-list-map-keys:
                                  - name
                                  description: Claims for its pods.
                              required:
                              - name
                              - cliqueNames
                              x-kubernetes-validations:
                              - rule: self.replicas == 0 || self.minAvailable <= self.replicas
                                message: minAvailable must not exceed replicas
                            maxItems: 32
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                            description: The groups.
                          cliqueStartupType:
                            type: string
                            enum:
                            - CliqueStartupTypeAnyOrder
                            - CliqueStartupTypeExplicit
                            - CliqueStartupTypeInOrder
                            default: CliqueStartupTypeAnyOrder
                            description: In which order cliques start.
                          priorityClassName:
                            type: string
                            maxLength: 253
                            description: The priority of the gangs. Changing it starts an update.
                          headlessServiceConfig:
                            type: object
                            description: Settings of the Service that gives a set replica's pods their
                              DNS names.
                            properties:
                              publishNotReadyAddresses:
                                type: boolean
                                default: true
                                description: Whether pods resolve before they are ready.
                          terminationDelay:
                            type: string
                            pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                            maxLength: 32
                            description: How long a gang may stay below minAvailable before it is recreated.
                              4h by default. A gang that is still loading for the first time is left alone.
                            x-kubernetes-validations:
                            - rule: self.matches('[1-9]')
                              message: must be longer than zero
                          restartPolicy:
                            type: string
                            enum:
                            - None
                            - RecreateGroupAfterStart
                            - RecreateGroupOnPodRestart
                            description: 'Whether a set replica is restarted whole when one of its pods
                              is deleted or a container restarts: never (None, the default), always, or
                              only once all have started. Editing it restarts nothing.'
                          topologyConstraint:
                            type: object
                            description: Keeps the pods of each replica together. It can't be changed
                              after creation.
                            properties:
                              topologyName:
                                type: string
                                maxLength: 253
                                description: The ClusterTopologyBinding. A child may inherit it.
                              pack:
                                type: object
                                description: In how narrow a domain the pods of each replica go.
                                properties:
                                  required:
                                    type: string
                                    pattern: ^[a-z][a-z0-9-]*$
                                    maxLength: 63
                                    description: Nothing is placed unless it fits in one of these.
                                  preferred:
                                    type: string
                                    pattern: ^[a-z][a-z0-9-]*$
                                    maxLength: 63
                                    description: A level to try first. Wider ones follow, up to `required`.
                                x-kubernetes-validations:
                                - rule: has(self.required) || has(self.preferred)
                                  message: give required, preferred or both
                              packDomain:
                                type: string
                                pattern: ^[a-z][a-z0-9-]*$
                                maxLength: 63
                                description: The earlier name of `pack.required`.
                            x-kubernetes-validations:
                            - rule: has(self.pack) != has(self.packDomain)
                              message: give pack, and leave packDomain out
                          resourceClaimTemplates:
                            type: array
                            items:
                              type: object
                              description: A template that `resourceSharing` can name.
                              properties:
                                name:
                                  type: string
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  maxLength: 63
                                  description: Part of its claims' names.
                                templateSpec:
                                  type: object
                                  description: A resource.k8s.io/v1 ResourceClaimTemplateSpec.
                                  properties:
                                    spec:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: A ResourceClaimSpec.
                                    metadata:
                                      type: object
                                      description: What each claim gets.
                                      properties:
                                        labels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                          description: For the claims.
                                        annotations:
                                          type: object
                                          additionalProperties:
                                            type: string
                                          description: For the claims.
                                  required:
                                  - spec
                              required:
                              - name
                              - templateSpec
                            maxItems: 16
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                            description: For `resourceSharing` to name.
                          resourceSharing:
                            type: array
                            items:
                              type: object
                              description: A ResourceClaim that pods share. It can't be changed after
                                creation.
                              properties:
                                name:
                                  type: string
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  maxLength: 63
                                  description: One of the set's resourceClaimTemplates, or else a ResourceClaimTemplate.
                                scope:
                                  type: string
                                  enum:
                                  - AllReplicas
                                  - PerReplica
                                  description: One claim for all replicas, or one for each.
                                namespace:
                                  type: string
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  maxLength: 63
                                  description: The ResourceClaimTemplate's. The set's by default.
                                filter:
                                  type: object
                                  description: Which cliques get the claim.
                                  properties:
                                    childCliqueNames:
                                      type: array
                                      items:
                                        type: string
                                      maxItems: 32
                                      description: These cliques do.
                                    childScalingGroupNames:
                                      type: array
                                      items:
                                        type: string
                                      maxItems: 32
                                      description: So do the members of these groups.
                              required:
                              - name
                              - scope
                            maxItems: 16
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                            description: Claims for its pods.
                        required:
                        - cliques
                        x-kubernetes-validations:
                        - rule: '!has(self.podCliqueScalingGroups) || self.podCliqueScalingGroups.all(g,
                            g.cliqueNames.all(n, self.cliques.exists(c, c.name == n)))'
                          message: podCliqueScalingGroups[].cliqueNames must name cliques of this template
                      serve:
                        type: object
                        description: Where a gang takes requests.
                        properties:
                          clique:
                            type: string
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            maxLength: 63
                            description: The clique whose pods serve.
                          port:
                            type: integer
                            minimum: 1
                            maximum: 65535
                            description: Their port.
                        required:
                        - clique
                    required:
                    - template
                    - serve
                    x-kubernetes-validations:
                    - rule: self.template.cliques.exists(c, c.name == self.serve.clique)
                      message: serve.clique must name a clique of the template
                  explain:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: Tidegate does not implement this field; remove it
                    description: Not implemented. Setting it is refused.
                x-kubernetes-validations:
                - rule: '[has(self.tensorflow), has(self.xgboost), has(self.scikitlearn), has(self.sklearn),
                    has(self.pytorch), has(self.tensorrt), has(self.custom), has(self.gang)].exists_one(set,
                    set)'
                  message: needs exactly one of tensorflow, xgboost, scikitlearn, sklearn, pytorch, tensorrt,
                    custom, gang
                - rule: self.?maxReplicas.orValue(0) == 0 || self.?minReplicas.orValue(0) <= self.maxReplicas
                  message: minReplicas must not exceed maxReplicas
                - rule: '!has(self.gang) || has(self.minReplicas) && self.?maxReplicas.orValue(0) > 0'
                  message: a gang needs minReplicas, and maxReplicas above 0
              canaryTrafficPercent:
                type: integer
                minimum: 0
                maximum: 100
                description: The canary's share, once it has been ready.
              rollout:
                type: object
                description: Budget, deadlines and steps for new revisions. maxSurge is 100% by default,
                  which is blue-green; with less, replicas are handed over a few at a time.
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
                description: How the routers treat its requests. Editing it makes no new revision.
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
            required:
            - default
            x-kubernetes-validations:
            - rule: has(self.canary) || self.?canaryTrafficPercent.orValue(0) == 0
              message: canaryTrafficPercent must be 0 when there is no canary
          status:
            type: object
            description: What is being served.
            properties:
              observedGeneration:
                type: integer
                description: The generation that this status describes.
              state:
                type: string
                description: Ready, Updating, Aborted or the like, as in the metrics.
              rollout:
                type: object
                description: Where spec.default's rollout stands.
                properties:
                  phase:
                    type: string
                    enum:
                    - Creating
                    - Stable
                    - Progressing
                    - Probation
                    - RollingBack
                    - Aborted
                    - RollbackStuck
                    description: Its place in the lifecycle.
                  target:
                    type: string
                    description: The spec's revision.
                  stable:
                    type: string
                    description: The revision to return to. It has served.
                  previous:
                    type: string
                    description: The revision that was stable before that one.
                  holds:
                    type: array
                    items:
                      type: string
                      enum:
                      - UserPause
                      - Queued
                      - MissingCRD
                      - RevisionLost
                      - WriteRefused
                      - ScaledToZero
                      - OnDelete
                      - StepPause
                      - Analysis
                      - Partition
                      - MissingObject
                    description: Why it waits.
                  waitingFor:
                    type: string
                    description: The workload whose update holds the room it needs.
                  abort:
                    type: object
                    description: Why the spec's revision was given up.
                    properties:
                      reason:
                        type: string
                        description: The cause, in one CamelCase word.
                      message:
                        type: string
                        description: The cause, for people.
                      at:
                        type: string
                        format: date-time
                        description: When.
                      settings:
                        type: string
                        description: A hash of the settings whose change ends a timeout's abort.
                      component:
                        type: string
                        description: A standalone clique, a scaling group, or a KFService's slot.
                      kind:
                        type: string
                        enum:
                        - Vetoed
                        - TimedOut
                        - Crashed
                        - AnalysisFailed
                        description: By a person, a timeout, a crash loop or analysis.
                    required:
                    - reason
                    - message
                    - at
                    - settings
                  startedAt:
                    type: string
                    format: date-time
                    description: When the latest move began.
                  progress:
                    type: object
                    description: Time since `mostAvailable` last rose.
                    properties:
                      startedAt:
                        type: string
                        format: date-time
                        description: The start, moved forward by any time stood still.
                      stoppedAt:
                        type: string
                        format: date-time
                        description: Set while it stands still.
                    required:
                    - startedAt
                  mostAvailable:
                    type: integer
                    description: The most new units that have counted at once.
                  watchedSince:
                    type: string
                    format: date-time
                    description: From when the target's crash loops are evidence against it.
                  stableWatchedSince:
                    type: string
                    format: date-time
                    description: 'Set if a new revision cut the stable one''s probation short: when that
                      began.'
                  probation:
                    type: object
                    description: Time that the serving revision has had on probation.
                    properties:
                      startedAt:
                        type: string
                        format: date-time
                        description: The start, moved forward by any time stood still.
                      stoppedAt:
                        type: string
                        format: date-time
                        description: Set while it stands still.
                    required:
                    - startedAt
                  probationEndsAt:
                    type: string
                    format: date-time
                    description: Absent at zero replicas, where probation stands still.
                  withoutSurge:
                    type: array
                    items:
                      type: object
                      description: A component to which ContinueWithoutSurge has applied.
                      properties:
                        component:
                          type: string
                          description: A standalone clique, a scaling group, or a KFService's slot.
                        cause:
                          type: string
                          description: The reason and message that ended its surge.
                      required:
                      - component
                    description: Components that go on by replacing units in place.
                  timed:
                    type: array
                    items:
                      type: object
                      description: A unit that the rollout waits for, or has waited for in this step.
                      properties:
                        component:
                          type: string
                          description: A standalone clique, a scaling group, or a KFService's slot.
                        index:
                          type: integer
                          description: The index of the pod, group replica or model replica.
                        clocks:
                          type: object
                          description: How long a unit has kept an update waiting.
                          properties:
                            schedule:
                              type: object
                              description: Time spent waiting to be placed.
                              properties:
                                startedAt:
                                  type: string
                                  format: date-time
                                  description: The start, moved forward by any time stood still.
                                stoppedAt:
                                  type: string
                                  format: date-time
                                  description: Set while it stands still.
                              required:
                              - startedAt
                            ready:
                              type: object
                              description: Time since it was first placed.
                              properties:
                                startedAt:
                                  type: string
                                  format: date-time
                                  description: The start, moved forward by any time stood still.
                                stoppedAt:
                                  type: string
                                  format: date-time
                                  description: Set while it stands still.
                              required:
                              - startedAt
                            error:
                              type: object
                              description: Time since an image or config error showed.
                              properties:
                                startedAt:
                                  type: string
                                  format: date-time
                                  description: The start, moved forward by any time stood still.
                                stoppedAt:
                                  type: string
                                  format: date-time
                                  description: Set while it stands still.
                              required:
                              - startedAt
                            blocked:
                              type: object
                              description: Time spent queued behind an update that is paused or stalled.
                              properties:
                                startedAt:
                                  type: string
                                  format: date-time
                                  description: The start, moved forward by any time stood still.
                                stoppedAt:
                                  type: string
                                  format: date-time
                                  description: Set while it stands still.
                              required:
                              - startedAt
                        replica:
                          type: integer
                          description: The set replica that it is in.
                        available:
                          type: boolean
                          description: It counts now, and keeps its clocks in case it fails.
                        deadline:
                          type: string
                          format: date-time
                          description: Absent while its clocks stand still.
                        clock:
                          type: string
                          enum:
                          - ready
                          - schedule
                          description: The timeout that sets the deadline.
                        policy:
                          type: string
                          description: What happens at the deadline.
                        reason:
                          type: string
                          description: 'Set once it is overdue: the cause, in one CamelCase word.'
                        message:
                          type: string
                          description: 'Set once it is overdue: the cause, for people.'
                      required:
                      - component
                      - index
                      - clocks
                    description: The clocks of the units that it waits for.
                  step:
                    type: object
                    description: How far a KFService's new default is through its steps.
                    properties:
                      index:
                        type: integer
                        description: Of the step that it is at, from 0.
                      waitsFor:
                        type: string
                        enum:
                        - Replicas
                        - Duration
                        - Analysis
                        - Promotion
                        description: Absent once the steps are over.
                      clock:
                        type: object
                        description: Time for which this step's share has held.
                        properties:
                          startedAt:
                            type: string
                            format: date-time
                            description: The start, moved forward by any time stood still.
                          stoppedAt:
                            type: string
                            format: date-time
                            description: Set while it stands still.
                        required:
                        - startedAt
                      promoted:
                        type: boolean
                        description: A person has released this step's pause.
                      inconclusive:
                        type: boolean
                        description: analysis.timeout has passed with no verdict.
                    required:
                    - index
                required:
                - phase
              canaryRollout:
                type: object
                description: Where spec.canary's rollout stands.
                properties:
                  phase:
                    type: string
                    enum:
                    - Creating
                    - Stable
                    - Progressing
                    - Probation
                    - RollingBack
                    - Aborted
                    - RollbackStuck
                    description: Its place in the lifecycle.
                  target:
                    type: string
                    description: The spec's revision.
                  stable:
                    type: string
                    description: The revision to return to. It has served.
                  previous:
                    type: string
                    description: The revision that was stable before that one.
                  holds:
                    type: array
                    items:
                      type: string
                      enum:
                      - UserPause
                      - Queued
                      - MissingCRD
                      - RevisionLost
                      - WriteRefused
                      - ScaledToZero
                      - OnDelete
                      - StepPause
                      - Analysis
                      - Partition
                      - MissingObject
                    description: Why it waits.
                  waitingFor:
                    type: string
                    description: The workload whose update holds the room it needs.
                  abort:
                    type: object
                    description: Why the spec's revision was given up.
                    properties:
                      reason:
                        type: string
                        description: The cause, in one CamelCase word.
                      message:
                        type: string
                        description: The cause, for people.
                      at:
                        type: string
                        format: date-time
                        description: When.
                      settings:
                        type: string
                        description: A hash of the settings whose change ends a timeout's abort.
                      component:
                        type: string
                        description: A standalone clique, a scaling group, or a KFService's slot.
                      kind:
                        type: string
                        enum:
                        - Vetoed
                        - TimedOut
                        - Crashed
                        - AnalysisFailed
                        description: By a person, a timeout, a crash loop or analysis.
                    required:
                    - reason
                    - message
                    - at
                    - settings
                  startedAt:
                    type: string
                    format: date-time
                    description: When the latest move began.
                  progress:
                    type: object
                    description: Time since `mostAvailable` last rose.
                    properties:
                      startedAt:
                        type: string
                        format: date-time
                        description: The start, moved forward by any time stood still.
                      stoppedAt:
                        type: string
                        format: date-time
                        description: Set while it stands still.
                    required:
                    - startedAt
                  mostAvailable:
                    type: integer
                    description: The most new units that have counted at once.
                  watchedSince:
                    type: string
                    format: date-time
                    description: From when the target's crash loops are evidence against it.
                  stableWatchedSince:
                    type: string
                    format: date-time
                    description: 'Set if a new revision cut the stable one''s probation short: when that
                      began.'
                  probation:
                    type: object
                    description: Time that the serving revision has had on probation.
                    properties:
                      startedAt:
                        type: string
                        format: date-time
                        description: The start, moved forward by any time stood still.
                      stoppedAt:
                        type: string
                        format: date-time
                        description: Set while it stands still.
                    required:
                    - startedAt
                  probationEndsAt:
                    type: string
                    format: date-time
                    description: Absent at zero replicas, where probation stands still.
                  withoutSurge:
                    type: array
                    items:
                      type: object
                      description: A component to which ContinueWithoutSurge has applied.
                      properties:
                        component:
                          type: string
                          description: A standalone clique, a scaling group, or a KFService's slot.
                        cause:
                          type: string
                          description: The reason and message that ended its surge.
                      required:
                      - component
                    description: Components that go on by replacing units in place.
                  timed:
                    type: array
                    items:
                      type: object
                      description: A unit that the rollout waits for, or has waited for in this step.
                      properties:
                        component:
                          type: string
                          description: A standalone clique, a scaling group, or a KFService's slot.
                        index:
                          type: integer
                          description: The index of the pod, group replica or model replica.
                        clocks:
                          type: object
                          description: How long a unit has kept an update waiting.
                          properties:
                            schedule:
                              type: object
                              description: Time spent waiting to be placed.
                              properties:
                                startedAt:
                                  type: string
                                  format: date-time
                                  description: The start, moved forward by any time stood still.
                                stoppedAt:
                                  type: string
                                  format: date-time
                                  description: Set while it stands still.
                              required:
                              - startedAt
                            ready:
                              type: object
                              description: Time since it was first placed.
                              properties:
                                startedAt:
                                  type: string
                                  format: date-time
                                  description: The start, moved forward by any time stood still.
                                stoppedAt:
                                  type: string
                                  format: date-time
                                  description: Set while it stands still.
                              required:
                              - startedAt
                            error:
                              type: object
                              description: Time since an image or config error showed.
                              properties:
                                startedAt:
                                  type: string
                                  format: date-time
                                  description: The start, moved forward by any time stood still.
                                stoppedAt:
                                  type: string
                                  format: date-time
                                  description: Set while it stands still.
                              required:
                              - startedAt
                            blocked:
                              type: object
                              description: Time spent queued behind an update that is paused or stalled.
                              properties:
                                startedAt:
                                  type: string
                                  format: date-time
                                  description: The start, moved forward by any time stood still.
                                stoppedAt:
                                  type: string
                                  format: date-time
                                  description: Set while it stands still.
                              required:
                              - startedAt
                        replica:
                          type: integer
                          description: The set replica that it is in.
                        available:
                          type: boolean
                          description: It counts now, and keeps its clocks in case it fails.
                        deadline:
                          type: string
                          format: date-time
                          description: Absent while its clocks stand still.
                        clock:
                          type: string
                          enum:
                          - ready
                          - schedule
                          description: The timeout that sets the deadline.
                        policy:
                          type: string
                          description: What happens at the deadline.
                        reason:
                          type: string
                          description: 'Set once it is overdue: the cause, in one CamelCase word.'
                        message:
                          type: string
                          description: 'Set once it is overdue: the cause, for people.'
                      required:
                      - component
                      - index
                      - clocks
                    description: The clocks of the units that it waits for.
                  step:
                    type: object
                    description: How far a KFService's new default is through its steps.
                    properties:
                      index:
                        type: integer
                        description: Of the step that it is at, from 0.
                      waitsFor:
                        type: string
                        enum:
                        - Replicas
                        - Duration
                        - Analysis
                        - Promotion
                        description: Absent once the steps are over.
                      clock:
                        type: object
                        description: Time for which this step's share has held.
                        properties:
                          startedAt:
                            type: string
                            format: date-time
                            description: The start, moved forward by any time stood still.
                          stoppedAt:
                            type: string
                            format: date-time
                            description: Set while it stands still.
                        required:
                        - startedAt
                      promoted:
                        type: boolean
                        description: A person has released this step's pause.
                      inconclusive:
                        type: boolean
                        description: analysis.timeout has passed with no verdict.
                    required:
                    - index
                required:
                - phase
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
              lastErrors:
                type: array
                items:
                  type: object
                  description: A write that the API server refuses.
                  properties:
                    code:
                      type: string
                      description: What was attempted.
                    description:
                      type: string
                      description: The API server's answer.
                    subject:
                      type: string
                      description: The clique whose pods it keeps from existing, if any.
                    observedAt:
                      type: string
                      format: date-time
                      description: When it was first refused.
                  required:
                  - code
                  - description
                description: Writes being refused.
              url:
                type: string
                description: The shared address.
              default:
                type: object
                description: The revision that fills a slot now. During a rollout it may not be the spec's.
                properties:
                  name:
                    type: string
                    description: The revision, which is also the name of its PodCliqueSet.
                  ready:
                    type: boolean
                    description: Whether it serves, or rests at zero replicas and can wake.
                  replicas:
                    type: integer
                    description: The slot's ready replicas.
                  traffic:
                    type: integer
                    description: The percentage of shared traffic that the routers give it.
                  url:
                    type: string
                    description: The canary's own address.
                required:
                - name
                - ready
                - replicas
                - traffic
              canary:
                type: object
                description: The revision that fills a slot now. During a rollout it may not be the spec's.
                properties:
                  name:
                    type: string
                    description: The revision, which is also the name of its PodCliqueSet.
                  ready:
                    type: boolean
                    description: Whether it serves, or rests at zero replicas and can wake.
                  replicas:
                    type: integer
                    description: The slot's ready replicas.
                  traffic:
                    type: integer
                    description: The percentage of shared traffic that the routers give it.
                  url:
                    type: string
                    description: The canary's own address.
                required:
                - name
                - ready
                - replicas
                - traffic
              completedRevision:
                type: string
                description: The last default that took over.
              previousRevision:
                type: string
                description: The default that completed before that one.
              abortedRevision:
                type: string
                description: Set while a revision in the spec is aborted.
              rollouts:
                type: array
                items:
                  type: object
                  description: A slot's move to another revision.
                  properties:
                    slot:
                      type: string
                      enum:
                      - canary
                      - default
                      description: The slot.
                    strategy:
                      type: string
                      enum:
                      - BlueGreen
                      - Canary
                      - Create
                      - HandOver
                      description: How traffic moves. Create has nothing to go back to.
                    toRevision:
                      type: string
                      description: The revision that it moves to.
                    startedAt:
                      type: string
                      format: date-time
                      description: When it began.
                    fromRevision:
                      type: string
                      description: The revision that serves meanwhile.
                    rollback:
                      type: boolean
                      description: Whether it undoes an aborted hand-over.
                    replicas:
                      type: integer
                      description: Ready replicas of `toRevision` that complete it.
                    mostReady:
                      type: integer
                      description: The most of them that have counted at once.
                    lastProgressedAt:
                      type: string
                      format: date-time
                      description: When `mostReady` last rose.
                    withoutSurge:
                      type: boolean
                      description: Whether ContinueWithoutSurge has applied.
                    yieldedReplicas:
                      type: integer
                      description: Broken old replicas that gave up their room.
                    waitingFor:
                      type: string
                      description: The workload whose update holds the room that this one needs.
                    timed:
                      type: array
                      items:
                        type: object
                        description: A replica that a rollout waits for.
                        properties:
                          index:
                            type: integer
                            description: The index of its pod, or of its set replica for a gang.
                          clocks:
                            type: object
                            description: How long a unit has kept an update waiting.
                            properties:
                              schedule:
                                type: object
                                description: Time spent waiting to be placed.
                                properties:
                                  startedAt:
                                    type: string
                                    format: date-time
                                    description: The start, moved forward by any time stood still.
                                  stoppedAt:
                                    type: string
                                    format: date-time
                                    description: Set while it stands still.
                                required:
                                - startedAt
                              ready:
                                type: object
                                description: Time since it was first placed.
                                properties:
                                  startedAt:
                                    type: string
                                    format: date-time
                                    description: The start, moved forward by any time stood still.
                                  stoppedAt:
                                    type: string
                                    format: date-time
                                    description: Set while it stands still.
                                required:
                                - startedAt
                              error:
                                type: object
                                description: Time since an image or config error showed.
                                properties:
                                  startedAt:
                                    type: string
                                    format: date-time
                                    description: The start, moved forward by any time stood still.
                                  stoppedAt:
                                    type: string
                                    format: date-time
                                    description: Set while it stands still.
                                required:
                                - startedAt
                              blocked:
                                type: object
                                description: Time spent queued behind an update that is paused or stalled.
                                properties:
                                  startedAt:
                                    type: string
                                    format: date-time
                                    description: The start, moved forward by any time stood still.
                                  stoppedAt:
                                    type: string
                                    format: date-time
                                    description: Set while it stands still.
                                required:
                                - startedAt
                        required:
                        - index
                        - clocks
                      description: The replicas that it waits for.
                    blocker:
                      type: object
                      description: Of the replicas that a rollout waits for, the one whose deadline comes
                        first.
                      properties:
                        replica:
                          type: integer
                          description: Its index.
                        clock:
                          type: string
                          enum:
                          - Ready
                          - Schedule
                          description: Which timeout applies.
                        onDeadline:
                          type: string
                          description: Abort, ContinueWithoutSurge or Wait.
                        deadline:
                          type: string
                          format: date-time
                          description: Absent while the clock stands still.
                        expired:
                          type: boolean
                          description: Whether the deadline has passed.
                        reason:
                          type: string
                          description: Unschedulable, GangIncomplete, NotReady or the like.
                        message:
                          type: string
                          description: The shortfall, or the pod and container at fault.
                      required:
                      - replica
                      - clock
                      - onDeadline
                  required:
                  - slot
                  - strategy
                  - toRevision
                  - startedAt
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - slot
                description: Those under way.
              revisions:
                type: array
                items:
                  type: object
                  description: A revision that is in the spec, serves, or is on its way out.
                  properties:
                    name:
                      type: string
                      description: The revision, which is also the name of its PodCliqueSet.
                    minReplicas:
                      type: integer
                      description: Its fewest replicas.
                    maxReplicas:
                      type: integer
                      description: 'Its most replicas. 0: no limit.'
                    replicas:
                      type: integer
                      description: The replicas that it should have.
                    readyReplicas:
                      type: integer
                      description: Those that take requests.
                    lostReplicas:
                      type: integer
                      description: Those that were ready and no longer are.
                    proven:
                      type: boolean
                      description: Whether its first replicas have been ready.
                    failing:
                      type: boolean
                      description: It failed or could not wake, and is not ready again.
                    sharesDefault:
                      type: boolean
                      description: Whether it is part of a hand-over.
                    canaryPercent:
                      type: integer
                      description: Its share as a canary, which it keeps until another revision can carry
                        it.
                    routed:
                      type: boolean
                      description: Whether a routing that may be in force names it.
                    routedAt:
                      type: string
                      format: date-time
                      description: When its idle clock last started afresh.
                    traffic:
                      type: integer
                      description: Its percentage of shared traffic in the routing in force.
                    remake:
                      type: boolean
                      description: Its PodCliqueSet is to be made anew, for a retry.
                    abort:
                      type: object
                      description: Why the revision was aborted.
                      properties:
                        reason:
                          type: string
                          description: Unschedulable, GangIncomplete, NotReady or the like.
                        message:
                          type: string
                          description: The shortfall, or the pod and container at fault.
                        at:
                          type: string
                          format: date-time
                          description: When it was aborted.
                      required:
                      - reason
                      - message
                      - at
                    stepPercent:
                      type: integer
                      description: Its share of the default slot, if steps and not its replicas set that.
                    warmReplicas:
                      type: integer
                      description: Further ready replicas, which keepPrevious keeps.
                    warmUntil:
                      type: string
                      format: date-time
                      description: Set once another has taken over.
                  required:
                  - name
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
                description: All of them.
              groupCounts:
                type: array
                items:
                  type: object
                  description: The counts of a revision's scaling groups, in each of its replicas.
                  properties:
                    revision:
                      type: string
                      description: The revision.
                    replicas:
                      type: object
                      additionalProperties:
                        type: integer
                      description: 'By group: the count that it should have.'
                    namedWith:
                      type: object
                      additionalProperties:
                        type: integer
                      description: 'By group: the count that went into the revision''s name.'
                    scaling:
                      type: boolean
                      description: Whether an edit of the counts is yet to be carried out.
                  required:
                  - revision
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - revision
                description: Also of the latest retired revisions.
              routing:
                type: object
                description: What the routers are told to do.
                properties:
                  targets:
                    type: array
                    items:
                      type: object
                      description: A revision that may be sent requests.
                      properties:
                        revision:
                          type: string
                          description: Name of the revision's PodCliqueSet.
                        uid:
                          type: string
                          description: UID of that PodCliqueSet.
                        weight:
                          type: integer
                          description: Its share of the shared address is this over the sum of weights.
                        port:
                          type: integer
                          description: Port on which its pods serve.
                        clique:
                          type: string
                          description: Name, in the set's template, of the clique whose pods serve.
                        gang:
                          type: boolean
                          description: A pod takes requests only while its whole set replica is available.
                        fallback:
                          type: string
                          description: Another target's revision. It takes this one's share and held requests
                            while this one has no usable pod and is failing, not merely at zero or starting.
                            Requests to the canary address never fall back.
                      required:
                      - revision
                      - uid
                      - weight
                      - port
                      - clique
                    description: The revisions that may be sent requests.
                  canary:
                    type: string
                    description: The canary address's revision. Requests wait until it is a target.
                  comparisons:
                    type: array
                    items:
                      type: object
                      description: Two targets whose replies the routers count side by side.
                      properties:
                        id:
                          type: string
                          description: What to label the counts with.
                        new:
                          type: string
                          description: The revision on trial.
                        old:
                          type: string
                          description: The one that it is held against.
                        judged:
                          type: boolean
                          description: A verdict depends on it, so requests are assigned by chance.
                        mirror:
                          type: integer
                          description: The percent of the old one's requests to copy to the new one.
                        maxSlowdown:
                          type: number
                          description: As in spec.rollout.analysis.
                        warmupRequests:
                          type: integer
                          description: The same.
                        tolerance:
                          type: number
                          description: The same.
                      required:
                      - id
                      - new
                      - old
                    description: At most two.
                  stickyHeader:
                    type: string
                    description: As in spec.routing.
                  timeoutSeconds:
                    type: integer
                    description: The same.
                  alias:
                    type: string
                    description: Its InferenceService's name, if it answers to that too.
                  hosts:
                    type: array
                    items:
                      type: string
                    description: Whole host names, in KServe's form, that it answers to.
                  models:
                    type: array
                    items:
                      type: string
                    description: 'With protocol: OpenAI, the names that it claims.'
                  affinity:
                    type: string
                    enum:
                    - LeastBusy
                    - Prefix
                    description: As in spec.routing.
                  apiKeys:
                    type: array
                    items:
                      type: string
                    description: The same.
                  holdSeconds:
                    type: number
                    description: Its holdTimeout.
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
                  warming:
                    type: array
                    items:
                      type: object
                      description: A revision that may be sent requests.
                      properties:
                        revision:
                          type: string
                          description: Name of the revision's PodCliqueSet.
                        uid:
                          type: string
                          description: UID of that PodCliqueSet.
                        weight:
                          type: integer
                          description: Its share of the shared address is this over the sum of weights.
                        port:
                          type: integer
                          description: Port on which its pods serve.
                        clique:
                          type: string
                          description: Name, in the set's template, of the clique whose pods serve.
                        gang:
                          type: boolean
                          description: A pod takes requests only while its whole set replica is available.
                        fallback:
                          type: string
                          description: Another target's revision. It takes this one's share and held requests
                            while this one has no usable pod and is failing, not merely at zero or starting.
                            Requests to the canary address never fall back.
                      required:
                      - revision
                      - uid
                      - weight
                      - port
                      - clique
                    description: Revisions whose pods get only the warm-up.
                  warmups:
                    type: array
                    items:
                      type: object
                      description: How a pod's warm-up went.
                      properties:
                        pod:
                          type: string
                          description: Its UID.
                        problem:
                          type: string
                          description: Why it is not warm yet. Absent once it is.
                        at:
                          type: string
                          format: date-time
                          description: When its slow start began.
                      required:
                      - pod
                    description: What the routers have reported, by pod.
              routingPendingSince:
                type: string
                format: date-time
                description: Set until `routing` is known to be in force.
              directBackends:
                type: array
                items:
                  type: object
                  description: A revision that the Gateway may send requests to without the router.
                  properties:
                    revision:
                      type: string
                      description: The revision, which is also the name of its PodCliqueSet.
                    leaving:
                      type: boolean
                      description: Whether the routes are to stop naming it.
                    keptUntil:
                      type: string
                      format: date-time
                      description: 'Set once routes without it are accepted: its pods stay until then.'
                  required:
                  - revision
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - revision
                description: Only with a Gateway.
              accepted:
                type: object
                description: The last valid spec, which runs on while a later one is invalid.
                properties:
                  default:
                    type: object
                    description: A slot of the spec.
                    properties:
                      revision:
                        type: string
                        description: The revision, which is also the name of its PodCliqueSet.
                      minReplicas:
                        type: integer
                        description: Its fewest replicas.
                      maxReplicas:
                        type: integer
                        description: 'Its most replicas. 0: no limit.'
                    required:
                    - revision
                  canary:
                    type: object
                    description: A slot of the spec.
                    properties:
                      revision:
                        type: string
                        description: The revision, which is also the name of its PodCliqueSet.
                      minReplicas:
                        type: integer
                        description: Its fewest replicas.
                      maxReplicas:
                        type: integer
                        description: 'Its most replicas. 0: no limit.'
                    required:
                    - revision
                  canaryTrafficPercent:
                    type: integer
                    description: As in the spec.
                  rollout:
                    type: object
                    description: How a new revision takes over, how it is judged, and how long the old
                      one stays.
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
                        description: Time from placed to ready. By default 30m, or the startup probe's
                          budget plus 10m if longer. At most 5m for an error that loading time can't cure.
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
                        description: After this long with no progress, UpdateInProgress turns Unknown.
                          It only reports.
                      probation:
                        x-kubernetes-int-or-string: true
                        maxLength: 32
                        x-kubernetes-validations:
                        - rule: 'type(self) == int ? self == 0 : self == ''0'' || self.matches(r''^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$'')'
                          message: must be a duration such as 90s or 10m, or 0
                        description: For this long after an update completes, a crash loop or an abort
                          still returns to the previous revision. 10m by default; 0 turns it off.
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
                        description: Compares a new revision's replies with the old one's, and aborts
                          one that is worse.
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
                    - rule: '!((has(self.maxSurge) && (type(self.maxSurge) == int ? self.maxSurge == 0
                        : self.maxSurge == ''0%'')) && (has(self.maxUnavailable) && (type(self.maxUnavailable)
                        == int ? self.maxUnavailable == 0 : self.maxUnavailable == ''0%'')))'
                      message: maxSurge and maxUnavailable are both 0, so nothing could be replaced; set
                        one to 1
                    - rule: '!has(self.steps) || size(self.steps) == 0 || !(has(self.maxSurge) && (type(self.maxSurge)
                        == int ? self.maxSurge == 0 : self.maxSurge == ''0%'')) && self.?onScheduleTimeout.orValue('''')
                        != ''ContinueWithoutSurge'' && self.?onReadyTimeout.orValue('''') != ''ContinueWithoutSurge'''
                      message: 'steps run both revisions at once, so they allow neither maxSurge: 0 nor
                        ContinueWithoutSurge'
                  target:
                    type: number
                    description: Requests in flight for each replica.
                  windowSeconds:
                    type: number
                    description: The autoscaler's stable window.
                  routing:
                    type: object
                    description: How the routers treat its requests. Editing it makes no new revision.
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
                        description: With OpenAI, it is served at its namespace's base URL, and measured
                          in tokens.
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
                            description: How long its share then takes to grow to the others'. 30s by
                              default.
                      apiKeys:
                        type: array
                        items:
                          type: string
                          pattern: ^[0-9a-f]{64}$
                          maxLength: 64
                        minItems: 1
                        maxItems: 256
                        description: SHA-256 digests, in hex, of the bearer keys that callers need one
                          of.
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
                        description: How long a pod's requests may delay its deletion. The controller's
                          flag by default.
                    x-kubernetes-validations:
                    - rule: '!has(self.models) || self.?protocol.orValue('''') == ''OpenAI'''
                      message: 'models needs protocol: OpenAI'
                    - rule: self.?affinity.orValue('') != 'Prefix' || self.?protocol.orValue('') == 'OpenAI'
                      message: 'affinity: Prefix needs protocol: OpenAI'
                  ignored:
                    type: array
                    items:
                      type: string
                    description: The annotations that have no effect, and why.
                  groupCounts:
                    type: array
                    items:
                      type: object
                      description: The counts of a revision's scaling groups, in each of its replicas.
                      properties:
                        revision:
                          type: string
                          description: The revision.
                        replicas:
                          type: object
                          additionalProperties:
                            type: integer
                          description: 'By group: the count that it should have.'
                        namedWith:
                          type: object
                          additionalProperties:
                            type: integer
                          description: 'By group: the count that went into the revision''s name.'
                        scaling:
                          type: boolean
                          description: Whether an edit of the counts is yet to be carried out.
                      required:
                      - revision
                    description: Of the slots that have groups.
                required:
                - default
              observedRetry:
                type: string
                description: The last tidegate.io/retry value acted on.
              observedAbort:
                type: string
                description: The tidegate.io/abort value that was acted on.
              observedPromote:
                type: string
                description: The last tidegate.io/promote value acted on.
              trials:
                type: array
                items:
                  type: object
                  description: A comparison of two revisions. Each step has its own.
                  properties:
                    slot:
                      type: string
                      enum:
                      - canary
                      - default
                      description: The new revision's slot.
                    id:
                      type: string
                      description: The routers label their counts with it.
                    revision:
                      type: string
                      description: The new revision.
                    baseline:
                      type: string
                      description: The old one.
                    startedAt:
                      type: string
                      format: date-time
                      description: When it began.
                    updatedAt:
                      type: string
                      format: date-time
                      description: As of when these figures are.
                    verdict:
                      type: string
                      enum:
                      - Pending
                      - Passed
                      - Failed
                      description: Of all tests and queries together.
                    message:
                      type: string
                      description: If it failed, the figures.
                    new:
                      type: object
                      description: One revision's requests. With a sticky header, only each caller's first.
                      properties:
                        requests:
                          type: integer
                          description: Those that ended.
                        failed:
                          type: integer
                          description: With a 5xx or a broken reply.
                        rejected:
                          type: integer
                          description: With a 4xx.
                        timed:
                          type: integer
                          description: Those that were held against the latency limit.
                        slow:
                          type: integer
                          description: Those of them that passed it.
                        measured:
                          type: integer
                          description: Good replies, less those of a warm-up or a cold start.
                        seconds:
                          type: number
                          description: 'Their time in all: for a token stream, to its first.'
                        compared:
                          type: integer
                          description: Mirrored JSON replies that were compared.
                        differed:
                          type: integer
                          description: Those of them that differed.
                        broken:
                          type: integer
                          description: Of the failed, token streams that broke after a 200.
                        answers:
                          type: integer
                          description: Whole replies that were measured in tokens.
                        empty:
                          type: integer
                          description: Those of them that had none.
                        tokens:
                          type: integer
                          description: The tokens that they had in all.
                        paced:
                          type: integer
                          description: Replies whose time between tokens was held against a limit.
                        lagged:
                          type: integer
                          description: Those of them that passed it.
                        paceSeconds:
                          type: number
                          description: The sum of each one's time between tokens.
                    old:
                      type: object
                      description: One revision's requests. With a sticky header, only each caller's first.
                      properties:
                        requests:
                          type: integer
                          description: Those that ended.
                        failed:
                          type: integer
                          description: With a 5xx or a broken reply.
                        rejected:
                          type: integer
                          description: With a 4xx.
                        timed:
                          type: integer
                          description: Those that were held against the latency limit.
                        slow:
                          type: integer
                          description: Those of them that passed it.
                        measured:
                          type: integer
                          description: Good replies, less those of a warm-up or a cold start.
                        seconds:
                          type: number
                          description: 'Their time in all: for a token stream, to its first.'
                        compared:
                          type: integer
                          description: Mirrored JSON replies that were compared.
                        differed:
                          type: integer
                          description: Those of them that differed.
                        broken:
                          type: integer
                          description: Of the failed, token streams that broke after a 200.
                        answers:
                          type: integer
                          description: Whole replies that were measured in tokens.
                        empty:
                          type: integer
                          description: Those of them that had none.
                        tokens:
                          type: integer
                          description: The tokens that they had in all.
                        paced:
                          type: integer
                          description: Replies whose time between tokens was held against a limit.
                        lagged:
                          type: integer
                          description: Those of them that passed it.
                        paceSeconds:
                          type: number
                          description: The sum of each one's time between tokens.
                    tests:
                      type: array
                      items:
                        type: object
                        description: The running state of one sequential test.
                        properties:
                          metric:
                            type: string
                            enum:
                            - differed
                            - empty
                            - failed
                            - lagged
                            - rejected
                            - slow
                            description: What it counts.
                          verdict:
                            type: string
                            enum:
                            - Pending
                            - Passed
                            - Failed
                            description: Failed is final.
                          harm:
                            type: array
                            items:
                              type: number
                            description: Log evidence for each degree of harm.
                          stakes:
                            type: integer
                            description: The moments from which harm has been looked for.
                          noHarm:
                            type: array
                            items:
                              type: number
                            description: Log evidence against twice the rate.
                          recent:
                            type: array
                            items:
                              type: integer
                            description: Bad and all requests of the new one, since harm began to show.
                        required:
                        - metric
                      description: On the routers' counts.
                    queries:
                      type: array
                      items:
                        type: object
                        description: The latest result of a query.
                        properties:
                          name:
                            type: string
                            description: The query's.
                          verdict:
                            type: string
                            enum:
                            - Pending
                            - Passed
                            - Failed
                            description: After three readings in a row.
                          value:
                            type: number
                            description: Of several series, the worst.
                          problem:
                            type: string
                            description: Why there is no value.
                          streak:
                            type: integer
                            description: Readings in a row within the bound; if negative, outside it.
                        required:
                        - name
                      description: Those of spec.rollout.analysis.
                  required:
                  - slot
                  - id
                  - revision
                  - baseline
                  - startedAt
                  - updatedAt
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - slot
                description: How each slot's new revision compares.
              failures:
                type: array
                items:
                  type: object
                  description: The last failure at one index of a PodClique. It is kept until a pod there
                    stays ready.
                  properties:
                    clique:
                      type: string
                      description: The PodClique.
                    index:
                      type: integer
                      description: The pod's index in it.
                    unitHash:
                      type: string
                      description: The pod's label of that name, which tells its revision.
                    uid:
                      type: string
                      description: The pod's UID.
                    reason:
                      type: string
                      description: The kubelet's, such as Evicted or OOMKilled.
                    message:
                      type: string
                      description: The pod, its node, and what the kubelet or the log said.
                    at:
                      type: string
                      format: date-time
                      description: When this pod was first seen to fail for this reason.
                    failedPods:
                      type: integer
                      description: Pods in a row that ended here and had to be replaced.
                    replaceAt:
                      type: string
                      format: date-time
                      description: When the pod is replaced. Absent if its container restarts.
                    rejectedBy:
                      type: array
                      items:
                        type: string
                      description: Nodes whose kubelet refused a pod. New pods prefer others.
                  required:
                  - clique
                  - index
                  - unitHash
                  - uid
                  - reason
                  - message
                  - at
                description: Pods that failed and have yet to recover.
              drains:
                type: array
                items:
                  type: object
                  description: A component's move off nodes that are being drained.
                  properties:
                    name:
                      type: string
                      description: Its PodClique or scaling group, or a KFService's revision.
                    component:
                      type: string
                      description: A standalone clique, a scaling group, or a KFService's slot.
                    since:
                      type: string
                      format: date-time
                      description: When it began, which is its place in the queue for room.
                    nodes:
                      type: array
                      items:
                        type: string
                      description: Draining nodes that its ready units are still on.
                    surge:
                      type: array
                      items:
                        type: integer
                      description: The surge units that serve this move.
                    displaced:
                      type: array
                      items:
                        type: object
                        description: A unit that was deleted from a draining node, until its successor
                          counts.
                        properties:
                          index:
                            type: integer
                            description: The index of the pod or group replica.
                          revision:
                            type: string
                            description: The revision that its successor keeps.
                          attempt:
                            type: string
                            description: The annotation of that name on a group replica's old pods.
                          namesFreeAt:
                            type: string
                            format: date-time
                            description: 'For a LeaderWorkerSet: when new pods may take the old ones''
                              names.'
                        required:
                        - index
                        - revision
                      description: Units that are being made again.
                    withoutSurge:
                      type: boolean
                      description: Whether ContinueWithoutSurge has applied.
                    timed:
                      type: array
                      items:
                        type: object
                        description: A unit that the rollout waits for, or has waited for in this step.
                        properties:
                          component:
                            type: string
                            description: A standalone clique, a scaling group, or a KFService's slot.
                          index:
                            type: integer
                            description: The index of the pod, group replica or model replica.
                          clocks:
                            type: object
                            description: How long a unit has kept an update waiting.
                            properties:
                              schedule:
                                type: object
                                description: Time spent waiting to be placed.
                                properties:
                                  startedAt:
                                    type: string
                                    format: date-time
                                    description: The start, moved forward by any time stood still.
                                  stoppedAt:
                                    type: string
                                    format: date-time
                                    description: Set while it stands still.
                                required:
                                - startedAt
                              ready:
                                type: object
                                description: Time since it was first placed.
                                properties:
                                  startedAt:
                                    type: string
                                    format: date-time
                                    description: The start, moved forward by any time stood still.
                                  stoppedAt:
                                    type: string
                                    format: date-time
                                    description: Set while it stands still.
                                required:
                                - startedAt
                              error:
                                type: object
                                description: Time since an image or config error showed.
                                properties:
                                  startedAt:
                                    type: string
                                    format: date-time
                                    description: The start, moved forward by any time stood still.
                                  stoppedAt:
                                    type: string
                                    format: date-time
                                    description: Set while it stands still.
                                required:
                                - startedAt
                              blocked:
                                type: object
                                description: Time spent queued behind an update that is paused or stalled.
                                properties:
                                  startedAt:
                                    type: string
                                    format: date-time
                                    description: The start, moved forward by any time stood still.
                                  stoppedAt:
                                    type: string
                                    format: date-time
                                    description: Set while it stands still.
                                required:
                                - startedAt
                          replica:
                            type: integer
                            description: The set replica that it is in.
                          available:
                            type: boolean
                            description: It counts now, and keeps its clocks in case it fails.
                          deadline:
                            type: string
                            format: date-time
                            description: Absent while its clocks stand still.
                          clock:
                            type: string
                            enum:
                            - ready
                            - schedule
                            description: The timeout that sets the deadline.
                          policy:
                            type: string
                            description: What happens at the deadline.
                          reason:
                            type: string
                            description: 'Set once it is overdue: the cause, in one CamelCase word.'
                          message:
                            type: string
                            description: 'Set once it is overdue: the cause, for people.'
                        required:
                        - component
                        - index
                        - clocks
                      description: The clocks of the units that it waits for.
                    waitsFor:
                      type: string
                      description: What it is waiting for, for people.
                    blocked:
                      type: boolean
                      description: That wait is overdue, and holds up the drain.
                  required:
                  - name
                  - component
                  - since
                description: Moves off draining nodes that are under way.
              restarts:
                type: array
                items:
                  type: object
                  description: A replica that its `restartPolicy` has restarted whole.
                  properties:
                    name:
                      type: string
                      description: The group replica or set replica.
                    count:
                      type: integer
                      description: Its restarts on this revision.
                    inARow:
                      type: integer
                      description: Those since it last stayed ready for 10 minutes.
                    at:
                      type: string
                      format: date-time
                      description: When the latest began.
                    cause:
                      type: object
                      description: The pod that failed first.
                      properties:
                        pod:
                          type: string
                          description: Its name.
                        node:
                          type: string
                          description: Its node.
                        reason:
                          type: string
                          description: Deleted, or the kubelet's, such as Error or OOMKilled.
                        message:
                          type: string
                          description: All of this, with the container's last words.
                        container:
                          type: string
                          description: The container that ended, if one did.
                        exitCode:
                          type: integer
                          description: Its exit code.
                      required:
                      - pod
                      - node
                      - reason
                      - message
                    notBefore:
                      type: string
                      format: date-time
                      description: When its back-off ends.
                    stamp:
                      type: string
                      description: The attempt or epoch of the pods that it ended.
                    digest:
                      type: string
                      description: A hash of its pod templates. Others end this record.
                    revisions:
                      type: object
                      additionalProperties:
                        type: string
                      description: 'By COMPONENT/INDEX: what its outdated units return on.'
                    crashes:
                      type: object
                      additionalProperties:
                        type: string
                      description: 'By hostname: the crash that a new pod carries over, for probation.'
                    recoveredAt:
                      type: string
                      format: date-time
                      description: Set once it counts as ready again.
                  required:
                  - name
                  - count
                  - inARow
                  - at
                  - cause
                  - notBefore
                  - stamp
                  - digest
                description: Replicas that have been restarted whole.
            default:
              observedGeneration: -1
          apiVersion:
            type: string
          kind:
            type: string
        required:
        - spec
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,54}[a-z0-9])?$') && self.metadata.name
            != 'canary' && !self.metadata.name.endsWith('-canary')
          message: metadata.name must be a DNS-1035 label of at most 56 characters, and neither be canary
            nor end in -canary
