# A patch for Argo CD's settings, which otherwise count our kinds as healthy once applied:
#
#   kubectl -n argocd patch configmap argocd-cm --patch-file manifests/argocd/health-checks.yaml
#
# The script needs none of Lua's libraries, so useOpenLibs can stay off.
data:
  resource.customizations.health.grove.io_PodCliqueSet: &check |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for Tidegate to observe the spec"}
    end

    local found = {}
    for _, condition in ipairs(status.conditions or {}) do
      found[condition.type] = condition
    end

    local function holds(name)
      return found[name] ~= nil and found[name].status == "True"
    end

    local function health(verdict, condition)
      local message = condition and condition.reason or "Waiting for a Ready condition"
      if condition and condition.message and condition.message ~= "" then
        message = message .. ": " .. condition.message
      end
      return {status = verdict, message = message}
    end

    -- An aborted update is Degraded although the old revision serves: Git is not what runs.
    if holds("Stalled") then
      return health("Degraded", found.Stalled)
    end
    if holds("Reconciling") and found.Reconciling.reason == "Paused" then
      return health("Suspended", found.Reconciling)
    end
    if holds("Ready") then
      return health("Healthy", found.Ready)
    end
    return health("Progressing", found.Ready)
  resource.customizations.health.serving.kubeflow.org_KFService: *check
  # Leave this out where another operator serves the kind, as it reports no Ready condition.
  resource.customizations.health.leaderworkerset.x-k8s.io_LeaderWorkerSet: *check
  # Leave this out where KServe serves the kind, as Argo CD has a check for its status.
  resource.customizations.health.serving.kserve.io_InferenceService: *check
