# The bridge's account and rights, for people without Helm: what the chart makes
# for the fleet "default" in the namespace "outvane". Create that namespace first.
# For another fleet, change "default" in every name but a namespace's.
#
# To switch on a kind or a node mode, remove the # from the lines below its heading.
apiVersion: v1
kind: ServiceAccount
metadata: {name: outvane-bridge, namespace: outvane}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: outvane-bridge-default}
rules:
- {apiGroups: [outvane.dev], resources: [edgedevices], verbs: [list, watch, create, update]}
- {apiGroups: [outvane.dev], resources: [edgegroups], verbs: [list, watch]}
- {apiGroups: [outvane.dev], resources: [edgedevices/status, edgegroups/status], verbs: [update]}
- {apiGroups: [outvane.dev], resources: [edgereports], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [""], resources: [events], verbs: [create]}
# Each aggregated kind takes two lines like the next, and so does a rule of your own.
# BEGIN generated from internal/kinds
- {apiGroups: ["outvane.dev"], resources: [edgeservices], verbs: [get, list, watch]}
- {apiGroups: ["outvane.dev"], resources: [edgeservices/status], verbs: [update]}
- {apiGroups: ["outvane.dev"], resources: [edgeconfigs], verbs: [get, list, watch]}
- {apiGroups: ["outvane.dev"], resources: [edgeconfigs/status], verbs: [update]}
# Job
#- {apiGroups: ["batch"], resources: [jobs], verbs: [get, list, watch]}
#- {apiGroups: ["batch"], resources: [jobs/status], verbs: [update]}
# Deployment
#- {apiGroups: ["apps"], resources: [deployments], verbs: [get, list, watch]}
#- {apiGroups: ["apps"], resources: [deployments/status], verbs: [update]}
# StatefulSet
#- {apiGroups: ["apps"], resources: [statefulsets], verbs: [get, list, watch]}
#- {apiGroups: ["apps"], resources: [statefulsets/status], verbs: [update]}
# DaemonSet
#- {apiGroups: ["apps"], resources: [daemonsets], verbs: [get, list, watch]}
#- {apiGroups: ["apps"], resources: [daemonsets/status], verbs: [update]}
# Service
#- {apiGroups: [""], resources: [services], verbs: [get, list, watch]}
#- {apiGroups: [""], resources: [services/status], verbs: [update]}
# Ingress
#- {apiGroups: ["networking.k8s.io"], resources: [ingresses], verbs: [get, list, watch]}
#- {apiGroups: ["networking.k8s.io"], resources: [ingresses/status], verbs: [update]}
# JointInferenceService
#- {apiGroups: ["sedna.io"], resources: [jointinferenceservices], verbs: [get, list, watch]}
#- {apiGroups: ["sedna.io"], resources: [jointinferenceservices/status], verbs: [update]}
# FeatureExtractionService
#- {apiGroups: ["sedna.io"], resources: [featureextractionservices], verbs: [get, list, watch]}
#- {apiGroups: ["sedna.io"], resources: [featureextractionservices/status], verbs: [update]}
# ServiceProfileDescriptor
#- {apiGroups: ["workload.katalyst.kubewharf.io"], resources: [serviceprofiledescriptors], verbs: [get, list, watch]}
#- {apiGroups: ["workload.katalyst.kubewharf.io"], resources: [serviceprofiledescriptors/status], verbs: [update]}
#- {apiGroups: ["workload.katalyst.kubewharf.io"], resources: [serviceprofiledescriptors], verbs: [update]}
# END generated
# --nodes augment and --nodes register
#- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
#- {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
# --nodes register, with the end of this file
#- {apiGroups: [""], resources: [nodes], verbs: [create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: outvane-bridge-default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outvane-bridge-default}
subjects: [{kind: ServiceAccount, name: outvane-bridge, namespace: outvane}]
---
# The election. RBAC cannot limit create to a name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: outvane-bridge-default, namespace: outvane}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [outvane-bridge-default], verbs: [get, update]}
# The record of who has joined. It is made by an apply, which RBAC can limit to a name.
- {apiGroups: [""], resources: [configmaps], resourceNames: [outvane-issuer-default], verbs: [get, create, patch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: outvane-bridge-default, namespace: outvane}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outvane-bridge-default}
subjects: [{kind: ServiceAccount, name: outvane-bridge, namespace: outvane}]
# ConfigMap: a Role and its binding in each of the bridge's --namespaces
#---
#apiVersion: rbac.authorization.k8s.io/v1
#kind: Role
#metadata: {name: outvane-configmaps-default, namespace: default}
#rules:
#- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
#---
#apiVersion: rbac.authorization.k8s.io/v1
#kind: RoleBinding
#metadata: {name: outvane-configmaps-default, namespace: default}
#roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outvane-configmaps-default}
#subjects: [{kind: ServiceAccount, name: outvane-bridge, namespace: outvane}]
#---
#apiVersion: rbac.authorization.k8s.io/v1
#kind: Role
#metadata: {name: outvane-configmaps-default, namespace: outvane}
#rules:
#- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
#---
#apiVersion: rbac.authorization.k8s.io/v1
#kind: RoleBinding
#metadata: {name: outvane-configmaps-default, namespace: outvane}
#roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outvane-configmaps-default}
#subjects: [{kind: ServiceAccount, name: outvane-bridge, namespace: outvane}]
# --nodes register: the Leases of its Nodes
#---
#apiVersion: rbac.authorization.k8s.io/v1
#kind: Role
#metadata: {name: outvane-nodes-default, namespace: kube-node-lease}
#rules:
#- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create, patch, update, delete]}
#---
#apiVersion: rbac.authorization.k8s.io/v1
#kind: RoleBinding
#metadata: {name: outvane-nodes-default, namespace: kube-node-lease}
#roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outvane-nodes-default}
#subjects: [{kind: ServiceAccount, name: outvane-bridge, namespace: outvane}]
