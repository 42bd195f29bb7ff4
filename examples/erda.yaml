# The node-label scheme of the Erda platform, as rules.
#
#   On a node                        Meaning
#   dice/org=NAME                    owned by an organisation
#   dice/workspace=NAME              owned by a workspace, such as prod
#   dice/job, dice/bigdata-job, dice/stateless-service, dice/stateful-service
#                                    the roles that it takes
#   dice/platform                    kept for the platform's own components
#   dice/location=NAME               kept for pods that ask for this location
#   dice/locked                      takes nothing new
#
# Ownership is read from the namespace's labels dice/org, dice/workspace and dice/platform, which tenants cannot set.
# A pod may carry dice/role, dice/location and dice/host.
#
# Erda puts the owner in the label's key (dice/org-NAME). Here it is the value, so that one selector can say "no owner".
# Erda's overcommit ratios rewrite a pod's requests at admission. Muster does not: it schedules by the requests as given.
apiVersion: muster.dev/v1alpha1
kind: SchedulingPolicy
metadata: {name: default}
spec:
  rules:
  # This reads no pod label, so no rule that does can overwrite its slots.
  - name: unassigned
    require:
      org: ["!dice/org"]
      workspace: ["!dice/workspace"]
      platform: ["!dice/platform"]
  - name: locked
    require: {locked: ["!dice/locked"]}
  - name: organisation
    when: {namespace: dice/org}
    require: {org: ["dice/org={namespace.dice/org}"]}
  - name: workspace
    when: {namespace: dice/workspace}
    require: {workspace: ["dice/workspace={namespace.dice/workspace}"]}
  - name: platform
    when: {namespace: dice/platform}
    require: {platform: [dice/platform], org: [], workspace: []}

  - name: role
    when: {pod: "dice/role in (job, bigdata-job, stateless-service, stateful-service)"}
    require: {role: ["dice/{pod.dice/role}"]}
  # The default for a slot that pods may choose must read a pod label too.
  - name: no-location
    when: {pod: "!dice/location"}
    require: {location: ["!dice/location"]}
  - name: location
    when: {pod: dice/location}
    require: {location: ["dice/location={pod.dice/location}"]}
  # A pin replaces role and location. Unlike Erda's, it opens no locked or owned node.
  - name: host
    when: {pod: dice/host}
    require: {host: ["kubernetes.io/hostname={pod.dice/host}"], role: [], location: []}
