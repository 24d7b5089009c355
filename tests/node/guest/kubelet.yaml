apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: false}
  x509: {clientCAFile: /etc/node/ca.crt}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
clusterDNS: [10.0.2.2]
clusterDomain: cluster.local
resolvConf: ""
makeIPTablesUtilChains: false
runtimeRequestTimeout: 10m
# A collected image could not be pulled again.
imageGCHighThresholdPercent: 100
# How soon a full emptyDir is noticed. The default is a minute.
volumeStatsAggPeriod: 10s
