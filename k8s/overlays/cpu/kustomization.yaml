# For a small model and no GPU: a learner, two rollout workers, and a summarizer with the bank.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../../base]

images:
  - { name: expweaver-cpu, newTag: 0.1.0 }

replicas:
  - { name: rollout, count: 2 }

patches:
  # Without --threads each worker would use every core of its node.
  - target: { labelSelector: expweaver/part=worker }
    patch: |
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --device=cpu }
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --threads=2 }
      - op: add
        path: /spec/template/spec/containers/0/resources
        value:
          requests: { cpu: "2", memory: 3Gi }
