apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: expweaver

resources: [job.yaml]

images:
  - { name: expweaver-cpu, newTag: 0.1.0 }

configMapGenerator:
  - name: example-settings
    files: [settings.toml]
