# Generated from controller/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podcliquescalinggroups.grove.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: grove.io
  scope: Namespaced
  names:
    kind: PodCliqueScalingGroup
    listKind: PodCliqueScalingGroupList
    plural: podcliquescalinggroups
    singular: podcliquescalinggroup
    shortNames:
    - pcsg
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
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: MinAvail
      type: integer
      jsonPath: .spec.minAvailable
    - name: Replicas
      type: integer
      jsonPath: .status.replicas
    - name: Available
      type: integer
      jsonPath: .status.availableReplicas
    - name: Scheduled
      type: integer
      jsonPath: .status.scheduledReplicas
    - name: Updated
      type: integer
      jsonPath: .status.updatedReplicas
    - name: PCLQs-Updated
      type: integer
      jsonPath: .status.updateProgress.updatedPodCliquesCount
    - name: PCLQs-Total
      type: integer
      jsonPath: .status.updateProgress.totalPodCliquesCount
    - name: Surge
      type: integer
      jsonPath: .status.surge.replicas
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
        description: Replicas of several cliques that scale and update as one. Made by a PodCliqueSet.
        properties:
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 253
          spec:
            type: object
            description: Written by the PodCliqueSet. Only `replicas` is for others to change, through
              /scale.
            properties:
              cliqueNames:
                type: array
                items:
                  type: string
                description: Its members, as named in the template.
              replicas:
                type: integer
                minimum: 0
                maximum: 10000
                default: 1
                description: Copies of the members, not counting surge.
              minAvailable:
                type: integer
                minimum: 0
                maximum: 10000
                default: 1
                description: Replicas that must stay ready.
            required:
            - cliqueNames
          status:
            type: object
            description: Counts of the group's replicas.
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
                description: A copy of spec.replicas.
              scheduledReplicas:
                type: integer
                default: 0
                description: Replicas whose members are all placed.
              availableReplicas:
                type: integer
                default: 0
                description: Replicas whose members are all ready.
              updatedReplicas:
                type: integer
                default: 0
                description: Available replicas on the target revision.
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
              selector:
                type: string
                description: Selects the first pod of each replica, for an HPA.
              currentPodCliqueSetGenerationHash:
                type: string
                description: Moves once it is updated.
              healthyEpoch:
                type: string
                description: The tidegate.io/epoch of its pods when it last met minAvailable.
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
                  podCliqueSetGenerationHash:
                    type: string
                    description: The set's target.
                  updatedPodCliquesCount:
                    type: integer
                    default: 0
                    description: Member cliques that are updated.
                  totalPodCliquesCount:
                    type: integer
                    default: 0
                    description: Member cliques.
            default:
              observedGeneration: -1
          apiVersion:
            type: string
          kind:
            type: string
        required:
        - spec
