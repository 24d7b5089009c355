# Each leader and its worker go in one rack, also through an update.
# To try it: tidegate local up --nodes 8 --racks 2
apiVersion: grove.io/v1alpha1
kind: ClusterTopologyBinding
metadata:
  name: gpu-network
spec:
  levels:  # widest first
    - {domain: rack, key: topology.kubernetes.io/rack}
    - {domain: host, key: kubernetes.io/hostname}
---
apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata:
  name: racked
spec:
  replicas: 1
  template:
    podCliqueScalingGroups:
      - name: model
        cliqueNames: [leader, worker]
        replicas: 2
        rollingUpdate: {maxSurge: 1}
        topologyConstraint:
          topologyName: gpu-network
          pack: {required: rack}
    cliques:
      - name: leader
        spec:
          roleName: leader
          podSpec: &pod
            containers:
              - name: engine
                image: example.com/llm:v1
                readinessProbe:
                  httpGet: {path: /health, port: 8000}
                resources:
                  limits:
                    nvidia.com/gpu: 8
      - name: worker
        spec:
          roleName: worker
          podSpec: *pod
