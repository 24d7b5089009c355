# Generated from controller/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustertopologybindings.grove.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: grove.io
  scope: Cluster
  names:
    kind: ClusterTopologyBinding
    listKind: ClusterTopologyBindingList
    plural: clustertopologybindings
    singular: clustertopologybinding
    shortNames:
    - ct
    categories:
    - tidegate
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Names the node labels that say where a node is, for topology constraints to use.
        properties:
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 253
          spec:
            type: object
            description: The levels of the cluster's network.
            properties:
              levels:
                type: array
                items:
                  type: object
                  description: One kind of domain.
                  properties:
                    domain:
                      type: string
                      pattern: ^[a-z][a-z0-9-]*$
                      maxLength: 63
                      description: What constraints call it, such as zone, rack or host.
                    key:
                      type: string
                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      maxLength: 63
                      description: The node label that names each.
                  required:
                  - domain
                  - key
                minItems: 1
                maxItems: 16
                description: Widest first.
              schedulerTopologyBindings:
                type: array
                items:
                  type: object
                  description: A scheduler's own topology object, which Tidegate then compares and doesn't
                    write.
                  properties:
                    schedulerName:
                      type: string
                      maxLength: 253
                      description: The scheduler.
                    topologyReference:
                      type: string
                      maxLength: 253
                      description: The object's name.
                  required:
                  - schedulerName
                  - topologyReference
                maxItems: 16
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - schedulerName
                description: At most one for each scheduler.
            required:
            - levels
            x-kubernetes-validations:
            - rule: self.levels.all(a, self.levels.filter(b, b.domain == a.domain).size() == 1)
              message: no two levels may have the same domain
            - rule: self.levels.all(a, self.levels.filter(b, b.key == a.key).size() == 1)
              message: no two levels may have the same key
          status:
            type: object
            description: Whether the schedulers agree.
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
              schedulerTopologyStatuses:
                type: array
                items:
                  type: object
                  description: How a scheduler's topology object compares.
                  properties:
                    schedulerName:
                      type: string
                      description: The scheduler.
                    topologyReference:
                      type: string
                      description: The object's name.
                    inSync:
                      type: boolean
                      description: Whether it has the same levels.
                    schedulerBackendTopologyObservedGeneration:
                      type: integer
                      description: The generation of it that was compared.
                    message:
                      type: string
                      description: What differs.
                  required:
                  - schedulerName
                  - topologyReference
                  - inSync
                description: One for each scheduler that has such an object.
            default:
              observedGeneration: -1
          apiVersion:
            type: string
          kind:
            type: string
        required:
        - spec
