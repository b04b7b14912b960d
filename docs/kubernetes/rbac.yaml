# A namespace for evaluations alone, and all that root may do in it.
apiVersion: v1
kind: Namespace
metadata:
  name: genie-eval
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: genie-root, namespace: genie-eval }
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: genie-root, namespace: genie-eval }
rules:
  - { apiGroups: [batch], resources: [jobs], verbs: [create, get, delete] }
  - { apiGroups: [""], resources: [pods], verbs: [list] }
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: genie-root, namespace: genie-eval }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: genie-root }
subjects:
  - { kind: ServiceAccount, name: genie-root, namespace: genie-eval }
