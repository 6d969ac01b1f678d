# One GPU learns, two sample, and one summarizes and embeds.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../../base]
components:
  - ../../components/gpu
  - ../../components/shared-models

images:
  - { name: expweaver-cpu, newTag: 0.1.0 }
  - { name: expweaver-cuda, newTag: 0.1.0 }

replicas:
  - { name: learner, count: 1 }
  - { name: rollout, count: 2 }
  - { name: experience, count: 1 }
