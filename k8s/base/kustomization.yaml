apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: expweaver

resources:
  - namespace.yaml
  - volumes.yaml
  - coordinator.yaml
  - workers.yaml
  - qdrant.yaml
  - network-policy.yaml

# Git ignores secrets.env. docs/kubernetes.md shows how to make it.
secretGenerator:
  - name: expweaver
    envs: [secrets.env]
    options:
      disableNameSuffixHash: true # the training Job refers to it by name

patches:
  - path: every-role.yaml
    target: { labelSelector: "expweaver/part in (coordinator, worker)" }
  - path: every-worker.yaml
    target: { labelSelector: expweaver/part=worker }
