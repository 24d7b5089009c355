# Generated from controller/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: leaderworkersets.leaderworkerset.x-k8s.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/managed-by: tidegate
spec:
  group: leaderworkerset.x-k8s.io
  scope: Namespaced
  names:
    kind: LeaderWorkerSet
    listKind: LeaderWorkerSetList
    plural: leaderworkersets
    singular: leaderworkerset
    shortNames:
    - lws
    categories:
    - tidegate
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.hpaPodSelector
    additionalPrinterColumns:
    - name: Ready
      type: integer
      jsonPath: .status.readyReplicas
    - name: Desired
      type: integer
      jsonPath: .spec.replicas
    - name: Up-to-date
      type: integer
      jsonPath: .status.updatedReplicas
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Groups of a leader and its workers, placed as gangs and updated under a supervisor.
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
              leaderWorkerTemplate:
                type: object
                description: One group.
                properties:
                  workerTemplate:
                    type: object
                    description: A pod. Changing it starts an update.
                    properties:
                      spec:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: A core/v1 PodSpec.
                      metadata:
                        type: object
                        description: What the pods get beside LeaderWorkerSet's own labels and annotations.
                        properties:
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                            description: For the pods.
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                            description: For the pods.
                          name:
                            type: string
                            description: Has no effect, as in any pod template.
                          namespace:
                            type: string
                            description: Has no effect, as in any pod template.
                          creationTimestamp:
                            type: string
                            format: date-time
                            description: Has no effect.
                          finalizers:
                            type: array
                            items:
                              type: string
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: Tidegate does not implement this field; remove it
                            description: Not implemented. Setting it is refused.
                    required:
                    - spec
                  leaderTemplate:
                    type: object
                    description: A pod. Changing it starts an update.
                    properties:
                      spec:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: A core/v1 PodSpec.
                      metadata:
                        type: object
                        description: What the pods get beside LeaderWorkerSet's own labels and annotations.
                        properties:
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                            description: For the pods.
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                            description: For the pods.
                          name:
                            type: string
                            description: Has no effect, as in any pod template.
                          namespace:
                            type: string
                            description: Has no effect, as in any pod template.
                          creationTimestamp:
                            type: string
                            format: date-time
                            description: Has no effect.
                          finalizers:
                            type: array
                            items:
                              type: string
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: Tidegate does not implement this field; remove it
                            description: Not implemented. Setting it is refused.
                    required:
                    - spec
                  size:
                    type: integer
                    minimum: 1
                    maximum: 10000
                    default: 1
                    description: Pods in a group, the leader included.
                  restartPolicy:
                    type: string
                    enum:
                    - Default
                    - None
                    - RecreateGroupAfterStart
                    - RecreateGroupOnPodRestart
                    default: RecreateGroupOnPodRestart
                    description: 'Whether a group is restarted whole when one of its pods is deleted or
                      a container restarts: always, only once all have started, or never (None or Default).'
                  subGroupPolicy:
                    type: object
                    description: Divides each group into subgroups.
                    properties:
                      subGroupSize:
                        type: integer
                        minimum: 1
                        maximum: 10000
                        description: Pods in each. It can't be changed.
                      subGroupPolicyType:
                        type: string
                        enum:
                        - LeaderExcluded
                        - LeaderWorker
                        default: LeaderWorker
                        description: Whether the leader is in the first subgroup or in none.
                    required:
                    - subGroupSize
                  volumeClaimTemplates:
                    type: array
                    items:
                      type: object
                      description: A PersistentVolumeClaim for each pod. It replaces a volume of its name.
                      properties:
                        metadata:
                          type: object
                          description: What each claim gets.
                          properties:
                            name:
                              type: string
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              maxLength: 63
                              description: The volume's name, and the start of each claim's.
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
                            namespace:
                              type: string
                              description: Has no effect, as in a StatefulSet.
                            creationTimestamp:
                              type: string
                              format: date-time
                              description: Has no effect.
                            finalizers:
                              type: array
                              items:
                                type: string
                              x-kubernetes-validations:
                              - rule: 'false'
                                message: Tidegate does not implement this field; remove it
                              description: Not implemented. Setting it is refused.
                          required:
                          - name
                        spec:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: A core/v1 PersistentVolumeClaimSpec.
                        apiVersion:
                          type: string
                          description: Has no effect.
                        kind:
                          type: string
                          description: Has no effect.
                        status:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: Has no effect.
                      required:
                      - metadata
                      - spec
                    maxItems: 32
                    description: Claims for each pod.
                  persistentVolumeClaimRetentionPolicy:
                    type: object
                    description: What becomes of the claims. Editing it restarts nothing.
                    properties:
                      whenDeleted:
                        type: string
                        enum:
                        - Delete
                        - Retain
                        description: When the LeaderWorkerSet is deleted.
                      whenScaled:
                        type: string
                        enum:
                        - Delete
                        - Retain
                        description: When their group is no longer wanted.
                required:
                - workerTemplate
                x-kubernetes-validations:
                - rule: '!has(self.subGroupPolicy) || self.subGroupPolicy.subGroupSize <= self.size &&
                    (self.size % self.subGroupPolicy.subGroupSize == 0 || (self.size - 1) % self.subGroupPolicy.subGroupSize
                    == 0)'
                  message: subGroupPolicy.subGroupSize must divide size or size - 1
                - rule: '!has(self.subGroupPolicy) || self.subGroupPolicy.subGroupPolicyType != ''LeaderExcluded''
                    || (self.size - 1) % self.subGroupPolicy.subGroupSize == 0'
                  message: under LeaderExcluded, subGroupPolicy.subGroupSize must divide size - 1
                - rule: '(has(self.subGroupPolicy) ? self.subGroupPolicy.subGroupSize : 0) == (has(oldSelf.subGroupPolicy)
                    ? oldSelf.subGroupPolicy.subGroupSize : 0)'
                  message: subGroupPolicy.subGroupSize cannot be added, changed or removed after creation
              replicas:
                type: integer
                minimum: 0
                maximum: 10000
                default: 1
                description: Groups.
              rolloutStrategy:
                type: object
                description: How groups are replaced.
                properties:
                  type:
                    type: string
                    enum:
                    - RollingUpdate
                    default: RollingUpdate
                    description: The only one.
                  rollingUpdateConfiguration:
                    type: object
                    description: Budget and deadlines for updates. Editing it takes effect at once and
                      restarts nothing.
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
                        default: 1
                        description: Groups that an update may take out of service, or a percentage of
                          them.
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
                      partition:
                        type: integer
                        minimum: 0
                        maximum: 2147483647
                        description: Units below this index stay on their revision, and the update waits
                          until it is 0.
                      keepSurge:
                        type: boolean
                        x-kubernetes-validations:
                        - rule: '!self'
                          message: not supported, as a LeaderWorkerSet's groups are numbered from 0 with
                            no gap
                        description: Setting it to true is refused.
                    x-kubernetes-validations:
                    - rule: '!((has(self.maxSurge) && (type(self.maxSurge) == int ? self.maxSurge == 0
                        : self.maxSurge == ''0%'')) && (has(self.maxUnavailable) && (type(self.maxUnavailable)
                        == int ? self.maxUnavailable == 0 : self.maxUnavailable == ''0%'')))'
                      message: maxSurge and maxUnavailable are both 0, so nothing could be replaced; set
                        one to 1
                    - rule: 'has(self.maxSurge) || has(self.onNodeDrain) && self.onNodeDrain == ''Surge''
                        || has(self.keepSurge) && self.keepSurge || !(has(self.maxUnavailable) && (type(self.maxUnavailable)
                        == int ? self.maxUnavailable == 0 : self.maxUnavailable == ''0%''))'
                      message: maxSurge and maxUnavailable are both 0, so nothing could be replaced; set
                        one to 1
                    default: {}
                default: {}
              startupPolicy:
                type: string
                enum:
                - LeaderCreated
                - LeaderReady
                default: LeaderCreated
                description: With LeaderReady, workers start once their leader is ready.
              networkConfig:
                type: object
                description: The pods' DNS names. Changing it starts an update.
                properties:
                  subdomainPolicy:
                    type: string
                    enum:
                    - Shared
                    - UniquePerReplica
                    default: Shared
                    description: One headless Service, or one for each group.
                default: {}
            required:
            - leaderWorkerTemplate
          status:
            type: object
            description: 'What is running. No decision is stored here: those are in its PodCliqueSet''s
              status.'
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
              replicas:
                type: integer
                default: 0
                description: Groups that have pods, surge groups included.
              readyReplicas:
                type: integer
                default: 0
                description: Groups whose pods are all ready.
              updatedReplicas:
                type: integer
                default: 0
                description: Groups on the spec's revision, ready or not.
              hpaPodSelector:
                type: string
                description: Selects the leaders, for an HPA.
              podCliqueSet:
                type: string
                description: The PodCliqueSet that runs it.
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
        - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')
          message: metadata.name must start with a letter, have no dots and at most 63 characters, as
            it names a Service
