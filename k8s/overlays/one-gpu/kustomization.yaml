# One worker holds all four roles, which share the GPU and one copy of the frozen weights.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../../base]
components: [../../components/gpu]

images:
  - { name: expweaver-cpu, newTag: 0.1.0 }
  - { name: expweaver-cuda, newTag: 0.1.0 }

replicas:
  - { name: learner, count: 0 }
  - { name: rollout, count: 0 }

patches:
  - target: { kind: Deployment, name: experience }
    patch: |
      - { op: test, path: /spec/template/spec/containers/0/args/1, value: "summarizer,bank" }
      - op: replace
        path: /spec/template/spec/containers/0/args/1
        value: rollout,summarizer,bank,learner
