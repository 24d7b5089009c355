# Generated from controller/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgangs.scheduler.grove.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: scheduler.grove.io
  scope: Namespaced
  names:
    kind: PodGang
    listKind: PodGangList
    plural: podgangs
    singular: podgang
    shortNames:
    - pg
    categories:
    - tidegate
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Pods that are placed whole or not at all. Made by a PodCliqueSet.
        properties:
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 253
          spec:
            type: object
            description: Who is in the gang.
            properties:
              podgroups:
                type: array
                items:
                  type: object
                  description: One PodClique's part in the gang.
                  properties:
                    name:
                      type: string
                      description: The PodClique.
                    minReplicas:
                      type: integer
                      description: How many of its pods the gang needs.
                    podReferences:
                      type: array
                      items:
                        type: object
                        description: A pod of the gang.
                        properties:
                          namespace:
                            type: string
                            description: Its namespace.
                          name:
                            type: string
                            description: Its name.
                        required:
                        - namespace
                        - name
                      description: Its pods that are not terminating.
                    topologyConstraint:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: 'false'
                        message: Tidegate does not implement this field; remove it
                      description: Not implemented. Setting it is refused.
                  required:
                  - name
                  - minReplicas
                  - podReferences
                description: One entry for each PodClique.
              priorityClassName:
                type: string
                description: Orders gangs that wait for room.
              topologyConstraint:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: 'false'
                  message: Tidegate does not implement this field; remove it
                description: Not implemented. Setting it is refused.
            required:
            - podgroups
          status:
            type: object
            description: How far the gang has come.
            properties:
              phase:
                type: string
                enum:
                - Pending
                - Starting
                - Running
                description: Pending until placed, then Starting until ready.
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
          apiVersion:
            type: string
          kind:
            type: string
        required:
        - spec
