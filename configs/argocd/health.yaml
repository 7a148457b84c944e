# Argo CD's health check for Outvane's kinds. It judges them as kstatus does.
#   kubectl -n argocd patch configmap argocd-cm --patch-file health.yaml
data:
  resource.customizations.health.outvane.dev_EdgeService: &check |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the bridge to see this generation"}
    end
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local stalled, ready = conditions.Stalled or {}, conditions.Ready or {}
    if stalled.status == "True" then
      return {status = "Degraded", message = stalled.message}
    end
    if ready.reason == "RolloutPaused" then
      return {status = "Suspended", message = ready.message}
    end
    if ready.status == "True" then
      return {status = "Healthy", message = ready.message}
    end
    return {status = "Progressing", message = ready.message}
  resource.customizations.health.outvane.dev_EdgeConfig: *check
  resource.customizations.health.outvane.dev_EdgeDevice: *check
  resource.customizations.health.outvane.dev_EdgeGroup: *check
