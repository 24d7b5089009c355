# Generated from controller/api by `make crds`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- clustertopologybindings.grove.io.yaml
- kfservices.serving.kubeflow.org.yaml
- podcliques.grove.io.yaml
- podcliquescalinggroups.grove.io.yaml
- podcliquesets.grove.io.yaml
- podgangs.scheduler.grove.io.yaml
