# Generated from controller/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podcliques.grove.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: grove.io
  scope: Namespaced
  names:
    kind: PodClique
    listKind: PodCliqueList
    plural: podcliques
    singular: podclique
    shortNames:
    - pclq
    categories:
    - tidegate
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.hpaPodSelector
    additionalPrinterColumns:
    - name: MinAvail
      type: integer
      jsonPath: .spec.minAvailable
    - name: Replicas
      type: integer
      jsonPath: .status.replicas
    - name: Ready
      type: integer
      jsonPath: .status.readyReplicas
    - name: Scheduled
      type: integer
      jsonPath: .status.scheduledReplicas
    - name: Updated
      type: integer
      jsonPath: .status.updatedReplicas
    - name: Surge
      type: integer
      jsonPath: .status.surge.replicas
      priority: 1
    - name: Gated
      type: integer
      jsonPath: .status.scheduleGatedReplicas
      priority: 1
    - name: MinBreached
      type: string
      jsonPath: .status.conditions[?(@.type=="MinAvailableBreached")].status
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: The pods of one role in one replica. Made by a PodCliqueSet.
        properties:
          spec:
            type: object
            description: Written by the PodCliqueSet. Only `replicas` is for others to change, through
              /scale.
            properties:
              replicas:
                type: integer
                minimum: 0
                maximum: 10000
                default: 0
                description: Pods, not counting surge.
              minAvailable:
                type: integer
                minimum: 0
                maximum: 10000
                description: Pods that must stay ready.
              roleName:
                type: string
                description: What the clique does.
              startsAfter:
                type: array
                items:
                  type: string
                description: PodCliques that must be ready first.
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
              podSpec:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The core/v1 PodSpec that its pods are moving to.
          status:
            type: object
            description: Counts of the clique's pods. Terminating pods are not counted.
            properties:
              observedGeneration:
                type: integer
                description: The generation that this status describes.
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
              replicas:
                type: integer
                default: 0
                description: Pods, not counting surge.
              readyReplicas:
                type: integer
                default: 0
                description: Those that are ready.
              scheduledReplicas:
                type: integer
                default: 0
                description: Those that have a node.
              scheduleGatedReplicas:
                type: integer
                default: 0
                description: Those behind a scheduling gate.
              updatedReplicas:
                type: integer
                default: 0
                description: Those on the target template.
              surge:
                type: object
                description: Extra units that exist only for an update. They never show in `replicas`.
                properties:
                  replicas:
                    type: integer
                    default: 0
                    description: Surge units that exist.
                  scheduled:
                    type: integer
                    default: 0
                    description: Those that are placed.
                  ready:
                    type: integer
                    default: 0
                    description: Those that are ready.
              hpaPodSelector:
                type: string
                description: Selects its pods. Unset in a scaling group.
              currentPodTemplateHash:
                type: string
                description: Moves once all pods are updated.
              currentPodCliqueSetGenerationHash:
                type: string
                description: The same, for the set.
              updateProgress:
                type: object
                description: The latest update. It is running while `updateEndedAt` is absent.
                properties:
                  updateStartedAt:
                    type: string
                    format: date-time
                    description: When it began.
                  updateEndedAt:
                    type: string
                    format: date-time
                    description: When it ended.
                  lastProgressedAt:
                    type: string
                    format: date-time
                    description: When it last moved.
                  podTemplateHash:
                    type: string
                    description: The clique's target.
                  podCliqueSetGenerationHash:
                    type: string
                    description: The set's target.
            default:
              observedGeneration: -1
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 253
        required:
        - spec
