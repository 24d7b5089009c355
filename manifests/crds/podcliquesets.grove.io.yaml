# Generated from controller/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podcliquesets.grove.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: grove.io
  scope: Namespaced
  names:
    kind: PodCliqueSet
    listKind: PodCliqueSetList
    plural: podcliquesets
    singular: podcliqueset
    shortNames:
    - pcs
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
    - name: Replicas
      type: integer
      jsonPath: .spec.replicas
    - name: Available
      type: integer
      jsonPath: .status.availableReplicas
    - name: Updated
      type: integer
      jsonPath: .status.updatedReplicas
    - name: PCLQs-Updated
      type: integer
      jsonPath: .status.updateProgress.updatedPodCliquesCount
    - name: PCLQs-Total
      type: integer
      jsonPath: .status.updateProgress.totalPodCliquesCount
    - name: PCSGs-Updated
      type: integer
      jsonPath: .status.updateProgress.updatedPodCliqueScalingGroupsCount
    - name: PCSGs-Total
      type: integer
      jsonPath: .status.updateProgress.totalPodCliqueScalingGroupsCount
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Replicas of a multi-pod workload, placed as gangs and updated under a supervisor.
        properties:
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 253
          spec:
            type: object
            description: What to run.
            properties:
              template:
                type: object
                description: One replica of the set.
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
                              x-kubernetes-validations:
                              - rule: '(has(self.schedulerName) && self.schedulerName != '''' ? self.schedulerName
                                  : ''default-scheduler'') == (has(oldSelf.schedulerName) && oldSelf.schedulerName
                                  != '''' ? oldSelf.schedulerName : ''default-scheduler'')'
                                message: schedulerName cannot be changed after creation
                              description: A core/v1 PodSpec. Changing it starts an update.
                            roleName:
                              type: string
                              maxLength: 63
                              x-kubernetes-validations:
                              - rule: self == oldSelf
                                message: cannot be changed after creation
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
                              description: Pods that are placed together and must stay ready. `replicas`
                                at creation if absent.
                            startsAfter:
                              type: array
                              items:
                                type: string
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                maxLength: 63
                              maxItems: 32
                              description: Cliques that must be ready first, under the Explicit type.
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
                          description: Budget and deadlines for updates. Editing it takes effect at once
                            and restarts nothing.
                          properties:
                            maxSurge:
                              x-kubernetes-int-or-string: true
                              maxLength: 8
                              x-kubernetes-validations:
                              - rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                                message: must be a count from 0 to 100000, or a percentage from 0% to
                                  100%
                              description: 'Extra units during an update: a count, or a percentage rounded
                                up.'
                            maxUnavailable:
                              x-kubernetes-int-or-string: true
                              maxLength: 8
                              x-kubernetes-validations:
                              - rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                                message: must be a count from 0 to 100000, or a percentage from 0% to
                                  100%
                              description: 'Units that an update may take out of service: a count, or
                                a percentage rounded down. 0 with a surge, else 1.'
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
                                budget plus 10m if longer. At most 5m for an error that loading time can't
                                cure.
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
                              description: For this long after an update completes, a crash loop or an
                                abort still returns to the previous revision. 10m by default; 0 turns
                                it off.
                            onNodeDrain:
                              type: string
                              enum:
                              - Ignore
                              - Surge
                              description: Surge replaces a unit before its node is drained, and holds
                                its eviction meanwhile. An omitted maxSurge is then at least 1. Ignore
                                by default.
                            partition:
                              type: integer
                              minimum: 0
                              maximum: 2147483647
                              description: Units below this index stay on their revision, and the update
                                waits until it is 0.
                            keepSurge:
                              type: boolean
                              description: A surge unit stays in place of an old one, which saves loading
                                the model once more. Indices then have gaps. An omitted maxSurge is then
                                1.
                          x-kubernetes-validations:
                          - rule: '!((has(self.maxSurge) && (type(self.maxSurge) == int ? self.maxSurge
                              == 0 : self.maxSurge == ''0%'')) && (has(self.maxUnavailable) && (type(self.maxUnavailable)
                              == int ? self.maxUnavailable == 0 : self.maxUnavailable == ''0%'')))'
                            message: maxSurge and maxUnavailable are both 0, so nothing could be replaced;
                              set one to 1
                          - rule: 'has(self.maxSurge) || has(self.onNodeDrain) && self.onNodeDrain ==
                              ''Surge'' || has(self.keepSurge) && self.keepSurge || !(has(self.maxUnavailable)
                              && (type(self.maxUnavailable) == int ? self.maxUnavailable == 0 : self.maxUnavailable
                              == ''0%''))'
                            message: maxSurge and maxUnavailable are both 0, so nothing could be replaced;
                              set one to 1
                        topologyConstraint:
                          type: object
                          description: Keeps the pods of each replica together. It can't be changed after
                            creation.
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
                        resourceSharing:
                          type: array
                          items:
                            type: object
                            description: A ResourceClaim that pods share. It can't be changed after creation.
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
                      description: Cliques that scale and update as one, such as a leader and its workers.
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
                          x-kubernetes-validations:
                          - rule: self == oldSelf
                            message: cannot be changed after creation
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
                          description: Replicas that must stay ready. At creation, also the base gang's
                            share.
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
                          description: 'Whether a replica is restarted whole when one of its pods is deleted
                            or a container restarts: never (None, the default), always, or only once all
                            have started. Editing it restarts nothing.'
                        rollingUpdate:
                          type: object
                          description: Budget and deadlines for updates. Editing it takes effect at once
                            and restarts nothing.
                          properties:
                            maxSurge:
                              x-kubernetes-int-or-string: true
                              maxLength: 8
                              x-kubernetes-validations:
                              - rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                                message: must be a count from 0 to 100000, or a percentage from 0% to
                                  100%
                              description: 'Extra units during an update: a count, or a percentage rounded
                                up.'
                            maxUnavailable:
                              x-kubernetes-int-or-string: true
                              maxLength: 8
                              x-kubernetes-validations:
                              - rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                                message: must be a count from 0 to 100000, or a percentage from 0% to
                                  100%
                              description: 'Units that an update may take out of service: a count, or
                                a percentage rounded down. 0 with a surge, else 1.'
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
                                budget plus 10m if longer. At most 5m for an error that loading time can't
                                cure.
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
                              description: For this long after an update completes, a crash loop or an
                                abort still returns to the previous revision. 10m by default; 0 turns
                                it off.
                            onNodeDrain:
                              type: string
                              enum:
                              - Ignore
                              - Surge
                              description: Surge replaces a unit before its node is drained, and holds
                                its eviction meanwhile. An omitted maxSurge is then at least 1. Ignore
                                by default.
                            partition:
                              type: integer
                              minimum: 0
                              maximum: 2147483647
                              description: Units below this index stay on their revision, and the update
                                waits until it is 0.
                            keepSurge:
                              type: boolean
                              description: A surge unit stays in place of an old one, which saves loading
                                the model once more. Indices then have gaps. An omitted maxSurge is then
                                1.
                          x-kubernetes-validations:
                          - rule: '!((has(self.maxSurge) && (type(self.maxSurge) == int ? self.maxSurge
                              == 0 : self.maxSurge == ''0%'')) && (has(self.maxUnavailable) && (type(self.maxUnavailable)
                              == int ? self.maxUnavailable == 0 : self.maxUnavailable == ''0%'')))'
                            message: maxSurge and maxUnavailable are both 0, so nothing could be replaced;
                              set one to 1
                          - rule: 'has(self.maxSurge) || has(self.onNodeDrain) && self.onNodeDrain ==
                              ''Surge'' || has(self.keepSurge) && self.keepSurge || !(has(self.maxUnavailable)
                              && (type(self.maxUnavailable) == int ? self.maxUnavailable == 0 : self.maxUnavailable
                              == ''0%''))'
                            message: maxSurge and maxUnavailable are both 0, so nothing could be replaced;
                              set one to 1
                        topologyConstraint:
                          type: object
                          description: Keeps the pods of each replica together. It can't be changed after
                            creation.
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
                        resourceSharing:
                          type: array
                          items:
                            type: object
                            description: A ResourceClaim that pods share. It can't be changed after creation.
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
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: cannot be changed after creation
                    description: In which order cliques start.
                  priorityClassName:
                    type: string
                    maxLength: 253
                    description: The priority of the gangs. Changing it starts an update.
                  headlessServiceConfig:
                    type: object
                    description: Settings of the Service that gives a set replica's pods their DNS names.
                    properties:
                      publishNotReadyAddresses:
                        type: boolean
                        default: true
                        description: Whether pods resolve before they are ready.
                  terminationDelay:
                    type: string
                    pattern: ^(([0-9]{1,6}(?:\.[0-9]{1,9})?)(ns|us|µs|ms|s|m|h)){1,6}$
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: self.matches('[1-9]')
                      message: must be longer than zero
                    description: How long a gang may stay below minAvailable before it is recreated. 4h
                      by default. A gang that is still loading for the first time is left alone.
                  restartPolicy:
                    type: string
                    enum:
                    - None
                    - RecreateGroupAfterStart
                    - RecreateGroupOnPodRestart
                    description: 'Whether a set replica is restarted whole when one of its pods is deleted
                      or a container restarts: never (None, the default), always, or only once all have
                      started. Editing it restarts nothing.'
                  topologyConstraint:
                    type: object
                    description: Keeps the pods of each replica together. It can't be changed after creation.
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
                      description: A ResourceClaim that pods share. It can't be changed after creation.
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
                - rule: '(has(self.cliques) ? size(self.cliques) : 0) == (has(oldSelf.cliques) ? size(oldSelf.cliques)
                    : 0) && (!has(self.cliques) || self.cliques.all(n, oldSelf.cliques.exists(o, o.name
                    == n.name)))'
                  message: cliques cannot be added, removed or renamed after creation
                - rule: '(has(self.podCliqueScalingGroups) ? size(self.podCliqueScalingGroups) : 0) ==
                    (has(oldSelf.podCliqueScalingGroups) ? size(oldSelf.podCliqueScalingGroups) : 0) &&
                    (!has(self.podCliqueScalingGroups) || self.podCliqueScalingGroups.all(n, oldSelf.podCliqueScalingGroups.exists(o,
                    o.name == n.name)))'
                  message: podCliqueScalingGroups cannot be added, removed or renamed after creation
                - rule: '!has(self.podCliqueScalingGroups) || self.podCliqueScalingGroups.all(g, g.cliqueNames.all(n,
                    self.cliques.exists(c, c.name == n)))'
                  message: podCliqueScalingGroups[].cliqueNames must name cliques of this template
              replicas:
                type: integer
                minimum: 0
                maximum: 10000
                default: 0
                description: Copies of the template.
              updateStrategy:
                type: object
                description: Who replaces outdated pods, and in how many replicas at once.
                properties:
                  type:
                    type: string
                    enum:
                    - OnDelete
                    - RollingRecreate
                    default: RollingRecreate
                    description: With OnDelete, a pod is updated only when it is deleted.
                  maxConcurrentReplicas:
                    type: integer
                    minimum: 1
                    maximum: 100
                    description: Set replicas that update at once, each within its own budgets. 1 by default.
                x-kubernetes-validations:
                - rule: '!has(self.maxConcurrentReplicas) || self.maxConcurrentReplicas == 1 || self.type
                    != ''OnDelete'''
                  message: maxConcurrentReplicas is not allowed above 1 when updateStrategy.type is OnDelete
                default: {}
            required:
            - template
          status:
            type: object
            description: What is running, and every decision that must outlive the controller.
            properties:
              observedGeneration:
                type: integer
                description: The generation that this status describes.
              state:
                type: string
                description: Ready, Updating, Aborted or the like, as in the metrics.
              rollout:
                type: object
                description: Where the move to the spec's revision stands.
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
              replicas:
                type: integer
                default: 0
                description: A copy of spec.replicas.
              availableReplicas:
                type: integer
                default: 0
                description: Replicas that meet every minAvailable.
              updatedReplicas:
                type: integer
                default: 0
                description: Available replicas wholly on the spec's revision.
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
                description: Selects one pod of each replica, for an HPA.
              currentGenerationHash:
                type: string
                description: The revision of the last valid spec.
              completedRevision:
                type: string
                description: The last revision that took over.
              completedMembers:
                type: array
                items:
                  type: object
                  description: The counts of a clique that is a member of a scaling group.
                  properties:
                    name:
                      type: string
                      description: The clique.
                    replicas:
                      type: integer
                      description: Its replicas.
                    minAvailable:
                      type: integer
                      description: Its minAvailable.
                  required:
                  - name
                  - replicas
                  - minAvailable
                description: The size of a group replica on that revision.
              previousRevision:
                type: string
                description: The revision that completed before that one.
              earlierMembers:
                type: object
                additionalProperties:
                  type: array
                  items:
                    type: object
                    description: The counts of a clique that is a member of a scaling group.
                    properties:
                      name:
                        type: string
                        description: The clique.
                      replicas:
                        type: integer
                        description: Its replicas.
                      minAvailable:
                        type: integer
                        description: Its minAvailable.
                    required:
                    - name
                    - replicas
                    - minAvailable
                description: Group replicas' sizes on the other ways back.
              abortedRevision:
                type: string
                description: Set while the spec's revision is aborted.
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
              update:
                type: object
                description: Whose turn it is in the creation, update or rollback under way.
                properties:
                  revision:
                    type: string
                    description: The revision that units are moving to.
                  startedAt:
                    type: string
                    format: date-time
                    description: When it began.
                  creation:
                    type: boolean
                    description: Whether it makes the first pods and replaces none.
                  replica:
                    type: integer
                    description: The set replica whose turn it is.
                  components:
                    type: array
                    items:
                      type: object
                      description: What an update has settled about a component that it changes.
                      properties:
                        name:
                          type: string
                          description: A standalone clique or a scaling group.
                        joinedAt:
                          type: string
                          format: date-time
                          description: Its place in the queue for room.
                        proven:
                          type: boolean
                          description: Whether a new unit has counted as ready.
                        withoutSurge:
                          type: boolean
                          description: Whether ContinueWithoutSurge has applied.
                        replacing:
                          type: array
                          items:
                            type: integer
                          description: Units that get the new revision although none has counted yet.
                        surgeFailure:
                          type: string
                          description: The reason and message that ended its surge.
                        hadRoom:
                          type: integer
                          description: The most of its units that were placed at once in this replica's
                            turn.
                      required:
                      - name
                    description: The components it changes.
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
                    description: The units it waits for.
                  others:
                    type: array
                    items:
                      type: object
                      description: A set replica that is being updated.
                      properties:
                        replica:
                          type: integer
                          description: The set replica.
                        components:
                          type: array
                          items:
                            type: object
                            description: What an update has settled about a component that it changes.
                            properties:
                              name:
                                type: string
                                description: A standalone clique or a scaling group.
                              joinedAt:
                                type: string
                                format: date-time
                                description: Its place in the queue for room.
                              proven:
                                type: boolean
                                description: Whether a new unit has counted as ready.
                              withoutSurge:
                                type: boolean
                                description: Whether ContinueWithoutSurge has applied.
                              replacing:
                                type: array
                                items:
                                  type: integer
                                description: Units that get the new revision although none has counted
                                  yet.
                              surgeFailure:
                                type: string
                                description: The reason and message that ended its surge.
                              hadRoom:
                                type: integer
                                description: The most of its units that were placed at once in this replica's
                                  turn.
                            required:
                            - name
                          description: The components it changes.
                      required:
                      - replica
                    description: Further replicas, by maxConcurrentReplicas.
                required:
                - revision
                - startedAt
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
                  updatedPodCliquesCount:
                    type: integer
                    default: 0
                    description: Standalone cliques that are updated.
                  totalPodCliquesCount:
                    type: integer
                    default: 0
                    description: Standalone cliques.
                  updatedPodCliqueScalingGroupsCount:
                    type: integer
                    default: 0
                    description: Groups that are updated.
                  totalPodCliqueScalingGroupsCount:
                    type: integer
                    default: 0
                    description: Groups.
                  updatedUnits:
                    type: integer
                    description: While it runs, the most new units that were ready at once.
                  currentlyUpdating:
                    type: array
                    items:
                      type: object
                      description: A set replica that is being updated.
                      properties:
                        replicaIndex:
                          type: integer
                          description: The set replica.
                        updateStartedAt:
                          type: string
                          format: date-time
                          description: When its turn began.
                      required:
                      - replicaIndex
                    description: Those with a turn.
              stuck:
                type: array
                items:
                  type: object
                  description: A unit that can't be placed or is not getting ready.
                  properties:
                    component:
                      type: string
                      description: A standalone clique or a scaling group.
                    replica:
                      type: integer
                      description: The set replica.
                    index:
                      type: integer
                      description: The index of the pod or group replica.
                    reason:
                      type: string
                      description: The cause, in one CamelCase word.
                    message:
                      type: string
                      description: The cause, for people.
                  required:
                  - component
                  - replica
                  - index
                  - reason
                  - message
                description: One unit for each component and reason.
              backoffs:
                type: array
                items:
                  type: object
                  description: A gang that gave its nodes back and will try again.
                  properties:
                    name:
                      type: string
                      description: The gang or group replica.
                    tries:
                      type: integer
                      description: Failed attempts in a row.
                    until:
                      type: string
                      format: date-time
                      description: When the next attempt may begin.
                    reason:
                      type: string
                      description: The cause, in one CamelCase word.
                    message:
                      type: string
                      description: The cause, for people.
                    nodes:
                      type: array
                      items:
                        type: string
                      description: Where they were made. The next goes elsewhere.
                  required:
                  - name
                  - tries
                  - until
                  - reason
                  - message
                description: Gangs whose placement failed.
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
              openRequests:
                type: object
                description: What keeps pods that take no new request from being deleted.
                properties:
                  pods:
                    type: integer
                    description: The pods that are waiting.
                  requests:
                    type: integer
                    description: The requests that routers report on them.
                  until:
                    type: string
                    format: date-time
                    description: When the last is deleted in any case.
                required:
                - pods
                - requests
                - until
              observedRetry:
                type: string
                description: The last tidegate.io/retry value acted on.
              overruledAbort:
                type: string
                description: A tidegate.io/abort value that has been acted on.
              accepted:
                type: object
                description: The last valid spec, which runs on while a later one is invalid.
                properties:
                  revision:
                    type: string
                    description: The ControllerRevision that holds its pod templates.
                  spec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: The rest of it, with each minAvailable resolved.
                  mnnvlGroup:
                    type: string
                    description: The set's annotation grove.io/mnnvl-group.
                required:
                - revision
                - spec
            default:
              observedGeneration: -1
          apiVersion:
            type: string
          kind:
            type: string
        required:
        - spec
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
          message: metadata.name must start with a letter and have no dots, as it names a Service
        - rule: self.spec.template.cliques.all(c, size(self.metadata.name) + size(c.name) <= 45) && (!has(self.spec.template.podCliqueScalingGroups)
            || self.spec.template.podCliqueScalingGroups.all(g, g.cliqueNames.all(n, size(self.metadata.name)
            + size(g.name) + size(n) <= 45)))
          message: the set's, group's and clique's names may have 45 characters together, so that pod
            hostnames fit; shorten one
