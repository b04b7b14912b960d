# Evaluations reach nothing, and nothing reaches them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: no-network, namespace: genie-eval }
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: genie-evaluation }
  policyTypes: [Ingress, Egress]
---
# Only with `eval.builders`. Put in their addresses, and name them by address in Genie's settings.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: builders, namespace: genie-eval }
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: genie-evaluation, genie-builds: "true" }
  policyTypes: [Egress]
  egress:
    - to: [{ ipBlock: { cidr: 192.0.2.10/32 } }]
      ports: [{ protocol: TCP, port: 22 }]
