# Where the controller and the routers run. The release's namespace by default.
namespace: ""

image:
  # Put before each of Tidegate's images, those of the built-in model servers included.
  registry: ""
  # The chart's appVersion by default.
  tag: ""
  # Names of Secrets, for the controller and the routers.
  pullSecrets: []

crds:
  # They are upgraded with the release, and stay after an uninstall.
  enabled: true

# Kinds that other projects define. Stop their operators before you enable one.
apis:
  leaderWorkerSet: false
  inferenceService: false

controller:
  replicas: 2
  # Such as --capacity=elastic, --gateway=infra/public or --prometheus=http://prometheus.monitoring:9090
  flags: []
  # If given, these replace the shipped ones.
  resources: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

router:
  replicas: 2
  flags: []
  resources: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

networkPolicies:
  enabled: true

monitoring:
  # These two need the Prometheus Operator's CRDs.
  podMonitor: false
  alerts: false
  # ConfigMaps for Grafana's sidecar.
  dashboards: false
  # For the PodMonitor and the rules, if your Prometheus picks those by label.
  labels: {}
