# This one selects every pod, so whatever the policies here do not name is refused.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: metrics
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { expweaver/metrics: reader }
      ports: [{ port: 9090 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: coordinator
spec:
  podSelector:
    matchLabels: { expweaver/part: coordinator }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { expweaver/part: worker }
        - podSelector:
            matchLabels: { expweaver/part: client }
      ports: [{ port: 7700 }]
---
# Workers take leases from the coordinator, and weights, keys and gradients from one another.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: workers
spec:
  podSelector:
    matchLabels: { expweaver/part: worker }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { expweaver/part: coordinator }
        - podSelector:
            matchLabels: { expweaver/part: worker }
      ports: [{ port: 7700 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: qdrant
spec:
  podSelector:
    matchLabels: { expweaver/part: qdrant }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { expweaver/qdrant: client }
      ports: [{ port: 6334 }]
