# For `eval.kubernetes.runtime_class = "gvisor"`. The nodes must have that handler.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: { name: gvisor }
handler: runsc
