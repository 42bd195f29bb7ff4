"""A small random cluster, and probe pods that each try a few scheduling rules on it.

Three things are never drawn, because kube-scheduler 1.34 is no oracle for them. Muster follows the API's documentation.

- A probe's `namespaceSelector` with only `NotIn` and `DoesNotExist`. kube-scheduler takes it to match every namespace.
- `All` within `firstAvailable`. It refuses nodes that could serve the claim, and accepts some that could not.
- `All` with `matchAttribute`. A mismatch on one node is an error, and it then answers for no node.
"""

import random

from tests.support import claims as c
from tests.support import manifests as m

NODES = [f"n{index}" for index in range(6)]
NAMESPACES = {"red": {"team": "x"}, "green": {"team": "x", "tier": "1"}, "blue": {"team": "y"}}
REGION, BETA_ZONE = "topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/zone"
NODE_LABELS = {m.ZONE: "abc", REGION: "ew", "rack": "1234", "model": "pq"}
POD_LABELS = {"app": "abc", "rev": "12"}
DISKS, TRACKED, LOCAL = "disk.example.com", "tracked.example.com", "kubernetes.io/no-provisioner"
GPUS, NICS = "gpu.example.com", "nic.example.com"
MODES = ["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany"]
UID = "uid-of:"
"""A UID that starts with this stands for that of the object named after it."""

SELECTORS = [
    'device.attributes["D"].model == "a"',
    'device.attributes["D"].model in ["b", "c"]',
    'device.attributes["D"].model.startsWith("a") || device.attributes["D"].fast',
    'device.attributes["D"].model.matches("^[ab]$")',
    'device.attributes["D"].model.upperAscii() != "C"',
    'device.attributes["D"].numa >= 1',
    'device.attributes["D"].numa % 2 == 0 && !device.attributes["D"].fast',
    'has(device.attributes["D"].link) && device.attributes["D"].link == "x"',
    '!("link" in device.attributes["D"])',
    '!has(device.attributes["absent.example.com"].model)',
    'device.attributes["D"].?link.orValue("x") == "x"',
    'cel.bind(a, device.attributes["D"], a.fast || a.numa == 0)',
    '[0, 2].exists(n, n == device.attributes["D"].numa)',
    'device.attributes["shared.example.com"].root == "r0"',
    'device.capacity["D"].memory.compareTo(quantity("40Gi")) >= 0',
    'device.capacity["D"].memory.isLessThan(quantity("43G"))',
    'device.capacity["D"].memory == quantity("81920Mi")',
    'device.capacity["D"].memory.sub(quantity("16Gi")).isGreaterThan(quantity("0"))',
    'device.capacity["D"].memory.asInteger() > 20000000000',
    'device.attributes["D"].firmware.isGreaterThan(semver("1.9.0"))',
    'device.attributes["D"].firmware.compareTo(semver("2.0.0")) < 0',
    'device.attributes["D"].firmware.major() == 2',
]


def pin(node):
    """A resource that only this node offers."""
    return f"pin.example.com/{node}"


def _cel(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


class RandomCluster(random.Random):
    def __init__(self, seed, probes):
        super().__init__(seed)
        self.objects = [m.namespace(name, labels) for name, labels in NAMESPACES.items()]
        self.terminating = []
        """Those of the objects that are deleted, and stay."""
        self.probes = {}
        """The rules that each probe tries, by its name."""
        self._serial = 0
        self._volume_claims = {name: [] for name in NAMESPACES}
        self._device_claims = {name: [] for name in NAMESPACES}
        self._free = {node: [] for node in (*NODES, None)}
        for node in NODES:
            self._node(node)
        self._storage()
        self._devices()
        for _ in range(self.randint(8, 24)):
            self._resident()
        for _ in range(probes):
            self._probe()

    # Draws

    def chance(self, odds):
        return self.random() < odds

    def maybe(self, odds, **fields):
        return fields if self.chance(odds) else {}

    def some(self, items, most=2):
        return self.sample(list(items), self.randint(1, min(most, len(items))))

    def several(self, make, *counts):
        return [make() for _ in range(self.choice(counts or (1, 1, 2)))]

    def name(self, prefix):
        self._serial += 1
        return f"{prefix}{self._serial}"

    def labels(self, source, odds):
        return {key: self.choice(values) for key, values in source.items() if self.chance(odds)}

    def expression(self, source):
        key, operator = self.choice(list(source)), self.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
        return {"key": key, "operator": operator} | ({"values": self.some(source[key])} if "In" in operator else {})

    def selector(self, source=POD_LABELS):
        if self.chance(0.12):
            return self.choice([None, {}])
        if self.chance(0.4):
            return {"matchExpressions": self.several(lambda: self.expression(source))}
        key = next(iter(source))
        return {"matchLabels": {key: self.choice(source[key])}}

    def node_term(self, fields=True):
        if fields and self.chance(0.2):
            named = {"key": "metadata.name", "operator": self.choice(["In", "NotIn"]), "values": [self.choice(NODES)]}
            return {"matchFields": [named]} | self.maybe(0.3, matchExpressions=[self.expression(NODE_LABELS)])
        if self.chance(0.2):
            key, operator = self.choice(["rack", "rack", "model"]), self.choice(["Gt", "Lt"])
            return {"matchExpressions": [{"key": key, "operator": operator, "values": [self.choice("123")]}]}
        return {"matchExpressions": self.several(lambda: self.expression(NODE_LABELS))}

    def node_selector(self):
        if self.chance(0.2):
            return c.node_selector(m.HOST, *self.some(NODES, 3))
        return {"nodeSelectorTerms": self.several(lambda: self.node_term(fields=False))}

    def topology_key(self):
        return self.choice([m.HOST, m.HOST, m.ZONE, m.ZONE, "rack", REGION])

    def pod_term(self, pod):
        term = {"labelSelector": self.selector(), "topologyKey": self.topology_key()}
        term |= self.maybe(0.3, namespaces=self.some(NAMESPACES))
        term |= self.maybe(0.35, namespaceSelector=self.choice([{}, self.selector({"team": "xy", "tier": "12"})]))
        chosen = (term.get("namespaceSelector") or {}).get("matchExpressions")
        if chosen and "nodeName" not in pod["spec"]:
            chosen.append({"key": "team", "operator": "Exists"})
        return term | self._label_keys(term, self.choice(["matchLabelKeys", "mismatchLabelKeys"]))

    def _label_keys(self, term, field):
        allowed = term["labelSelector"] is not None and "rev" not in str(term["labelSelector"])
        return {field: ["rev"]} if allowed and self.chance(0.25) else {}

    # The cluster

    def _node(self, name):
        labels = self.labels(NODE_LABELS, 0.88) | ({BETA_ZONE: self.choice("abc")} if self.chance(0.15) else {})
        if self.chance(0.08):
            labels = {}
        offers = {"cpu": self.choice([4, 8, 16]), "memory": self.choice(["8Gi", "16G"]), pin(name): 1}
        node = m.node(name, self.choice([0, 2, 4]), labels, offers | self.maybe(0.05, pods=3))
        effect = self.choice(["NoSchedule", "NoExecute", "PreferNoSchedule"])
        taint = {"key": self.choice("st"), "value": self.choice(["", "1"]), "effect": effect}
        node["spec"] = self.maybe(0.25, taints=[taint]) | self.maybe(0.08, unschedulable=True)
        self.objects.append(node)
        if self.chance(0.85):
            drivers = [
                {"name": each, "nodeID": name} | self.maybe(0.7, allocatable={"count": self.randint(1, 4)})
                for each in (DISKS, TRACKED)
                if self.chance(0.85)
            ]
            self.objects.append(c.manifest(c.STORAGE, "CSINode", name, spec={"drivers": drivers}))

    def _storage(self):
        zonal = c.topologies(m.ZONE, *self.some("abc")) + (c.topologies("rack", "1") if self.chance(0.5) else [])
        self.objects += [
            c.storage_class("anywhere", DISKS),
            c.storage_class("zonal", DISKS, allowedTopologies=zonal),
            c.storage_class("tracked", TRACKED),
            c.storage_class("local", LOCAL),
            c.storage_class("immediate", DISKS, "Immediate"),
            c.manifest(c.STORAGE, "CSIDriver", TRACKED, spec={"storageCapacity": True}),
            c.manifest(c.STORAGE, "CSIDriver", DISKS, spec={}),
        ]
        for _ in range(4):
            room = {"storageClassName": self.choice(["tracked"] * 4 + ["zonal"])}
            room |= {"nodeTopology": self.selector(NODE_LABELS)} | self.maybe(0.9, capacity=f"{self.randint(1, 8)}Gi")
            room |= self.maybe(0.3, maximumVolumeSize=f"{self.randint(1, 5)}Gi")
            self.objects.append(c.manifest(c.STORAGE, "CSIStorageCapacity", self.name("room"), "red", **room))
        for index in range(12):
            of, labels = self.choice(["local"] * 5 + ["zonal", "tracked"]), self.labels(POD_LABELS, 0.7)
            spec = {"accessModes": self.choice([MODES[:1], MODES]), "nodeAffinity": {"required": self.node_selector()}}
            spec |= self.maybe(0.1, volumeMode="Block")
            spec |= self.maybe(0.1, claimRef={"namespace": "red", "name": "another"})
            size = self.randint(1, 6) + index / 16  # Between volumes of one size, kube-scheduler chooses by chance.
            volume = c.volume(self.name("free"), of, size, {"labels": labels}, DISKS, **spec)
            self.objects.append(volume | {"status": {"phase": "Available" if self.chance(0.9) else "Released"}})
            if self.chance(0.05):
                self.terminating.append(volume)

    def _device(self, index):
        attributes = {
            "model": {"string": self.choice("aabc")},
            "numa": {"int": self.randint(0, 2)},
            "fast": {"bool": self.chance(0.5)},
            "firmware": {"version": self.choice(["1.2.3", "1.10.0", "2.0.0-rc.1", "2.0.0"])},
            "shared.example.com/root": {"string": self.choice(["r0", "r1"])},
        } | self.maybe(0.6, link={"string": self.choice("xy")})
        capacity = {"memory": {"value": self.choice(["16Gi", "40Gi", "80Gi"])}}
        return {"name": f"d{index}", "attributes": attributes, "capacity": capacity}

    def _pool(self, driver, name, size, **where):
        devices = [self._device(index) for index in range(size)]
        parts = [devices[:1], devices[1:]] if size > 1 and self.chance(0.3) else [devices]
        slices = [(2, part) for part in parts] + ([(1, [self._device(9)])] if self.chance(0.15) else [])
        for generation, part in slices:
            pool = {"name": name, "generation": generation, "resourceSliceCount": len(parts)}
            spec = {"driver": driver, "pool": pool, "devices": part, **where}
            self.objects.append(c.manifest(c.RESOURCE, "ResourceSlice", self.name("slice"), spec=spec))
        self._free[where.get("nodeName")] += [{"driver": driver, "pool": name, "device": d["name"]} for d in devices]

    def _devices(self):
        classes = {
            "gpu": _cel(f'device.driver == "{GPUS}"'),
            "fast-gpu": _cel(f'device.driver == "{GPUS}"', f'device.attributes["{GPUS}"].fast'),
            "nic": _cel(f'device.driver == "{NICS}"'),
            "any": [],
        }
        for name, selectors in classes.items():
            self.objects.append(c.manifest(c.RESOURCE, "DeviceClass", name, spec={"selectors": selectors}))
        for node in NODES:
            for driver, odds, most in ((GPUS, 0.9, 6), (NICS, 0.4, 2)):
                if self.chance(odds):
                    self._pool(driver, node, self.randint(most // 2, most), nodeName=node)
        self._pool(NICS, "fabric", 2, nodeSelector={"nodeSelectorTerms": [self.node_term()]})
        if self.chance(0.5):
            self._pool(NICS, "everywhere", 1, allNodes=True)

    def _pod(self, prefix, **spec):
        labels, namespace = self.labels(POD_LABELS, 0.85), self.choice(["red", "red", "red", "green", "blue"])
        pod = m.pod(self.name(prefix), namespace=namespace, labels=labels, **spec)
        self.objects.append(pod)
        return pod

    def _resident(self):
        pod = self._pod("resident", nodeName=self.choice(NODES), schedulerName="another")
        pod["spec"]["containers"][0] = m.container(requests={"cpu": "500m", "memory": "1Gi"} | self._gpus(0.2))
        for odds, rule in (
            (0.08, self.anti_affinity),
            (0.1, self.pod_affinity),
            (0.3, self.ports),
            (0.3, self.inline_disks),
            (0.35, self.bound_volumes),
            (0.15, self.single_pod_volumes),
            (0.08, self.provisioning),
            (0.25, self.allocated_devices),
        ):
            if self.chance(odds):
                rule(pod)
        if self.chance(0.15):
            self.terminating.append(pod)
        elif self.chance(0.1):
            pod["status"] = {"phase": self.choice(["Succeeded", "Failed"])}

    def _probe(self):
        pod = self._pod("probe", schedulerName="default-scheduler")
        rules = self.sample(RULES, self.choice([1, 1, 1, 2, 2, 3]))
        if self.chance(0.5):
            pod["spec"]["tolerations"] = [{"operator": "Exists"}]
        for rule in rules:
            getattr(self, rule)(pod)
        self.probes[pod["metadata"]["name"]] = rules

    # The rules. Each adds to a pod.

    def _gpus(self, odds):
        return {m.GPU: self.randint(1, 2)} if self.chance(odds) else {}

    def resources(self, pod):
        def container():
            requests = {"cpu": f"{self.randrange(0, 5000, 500)}m", "memory": f"{self.randint(0, 5)}Gi"}
            return m.container(self.name("c"), requests | self._gpus(0.2))

        pod["spec"]["containers"] += self.several(container)
        pod["spec"]["initContainers"] = self.several(
            lambda: container() | self.maybe(0.4, restartPolicy="Always"), 0, 1, 2
        )

    def node_affinity(self, pod):
        if self.chance(0.4):
            pod["spec"]["nodeSelector"] = self.labels(NODE_LABELS, 0.25)
        if self.chance(0.8):
            terms = self.several(lambda: {} if self.chance(0.05) else self.node_term())
            pod["spec"].setdefault("affinity", {}).update(m.node_terms(*terms))

    def tolerations(self, pod):
        def toleration():
            key = self.choice(["s", "t", "node.kubernetes.io/unschedulable"])
            test = self.choice([{"key": key, "operator": "Exists"}, {"key": key, "value": "1"}, {"key": key}])
            test = {"operator": "Exists"} if self.chance(0.15) else test
            return test | self.maybe(0.5, effect=self.choice(["NoSchedule", "NoExecute"]))

        pod["spec"]["tolerations"] = self.several(toleration, 1, 2, 3)

    def ports(self, pod):
        port = {"containerPort": 80, "hostPort": self.choice([80, 80, 81])} | self.maybe(0.2, protocol="UDP")
        port |= self.maybe(0.4, hostIP=self.choice(["0.0.0.0", "192.0.2.1", "192.0.2.2"]))
        container = m.container(self.name("c"), ports=[port])
        if self.chance(0.75):
            pod["spec"]["containers"].append(container)
        else:
            pod["spec"].setdefault("initContainers", []).append(container | self.maybe(0.5, restartPolicy="Always"))

    def pod_affinity(self, pod):
        pod["spec"].setdefault("affinity", {})["podAffinity"] = {m.REQUIRED: self.several(lambda: self.pod_term(pod))}

    def anti_affinity(self, pod):
        pod["spec"].setdefault("affinity", {})["podAntiAffinity"] = {
            m.REQUIRED: self.several(lambda: self.pod_term(pod))
        }

    def spread(self, pod):
        def constraint(key):
            term = {"topologyKey": key, "labelSelector": self.selector(), "maxSkew": self.choice([1, 1, 1, 2])}
            term |= self._label_keys(term, "matchLabelKeys")
            for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
                term |= {policy: self.choice(["Honor", "Ignore"])} if self.chance(0.5) else {}
            if self.chance(0.1):
                return term | {"whenUnsatisfiable": "ScheduleAnyway"}
            return term | {"whenUnsatisfiable": "DoNotSchedule"} | self.maybe(0.3, minDomains=self.randint(1, 5))

        keys = sorted(set(self.several(self.topology_key)))
        pod["spec"]["topologySpreadConstraints"] = [constraint(key) for key in keys]
        if self.chance(0.3):
            self.node_affinity(pod)

    def inline_disks(self, pod):
        disk, shared = self.choice("112"), {"readOnly": self.chance(0.4)}
        monitors = self.some(["192.0.2.1:6789", "192.0.2.2:6789"])
        sources = [
            {"gcePersistentDisk": {"pdName": disk, **shared}},
            {"awsElasticBlockStore": {"volumeID": disk, **shared}},
            {"iscsi": {"targetPortal": "192.0.2.1", "iqn": f"iqn.2001-04.com.example:{disk}", "lun": 0, **shared}},
            {"rbd": {"monitors": monitors, "image": disk, **shared} | self.maybe(0.2, pool="other")},
        ]
        for source in self.some(sources, 3):
            pod["spec"].setdefault("volumes", []).append({"name": self.name("v"), **source})

    def _mount(self, pod, claim):
        """A claim that the pod already mounts is left out."""
        volumes = pod["spec"].setdefault("volumes", [])
        volumes += [each for each in c.mounts(claim["metadata"]["name"]) if each not in volumes]

    def _bound_claim(self, pod, name=None, mode="ReadWriteOnce", plain=False):
        name, namespace, of = name or self.name("bound"), pod["metadata"]["namespace"], "anywhere"
        labels = {}
        if not plain and self.chance(0.4):
            key = self.choice([m.ZONE, m.ZONE, BETA_ZONE, REGION])
            labels = {key: "__".join(self.some("ew" if key == REGION else "abc"))}
        spec = {"accessModes": [mode], "claimRef": {"namespace": namespace, "name": name}}
        spec |= self.maybe(0 if plain else 0.4, nodeAffinity={"required": self.node_selector()})
        driver = self.choice([DISKS, DISKS, TRACKED])
        volume = c.volume(self.name("pv"), of, 1, {"labels": labels}, driver, **spec) | {"status": {"phase": "Bound"}}
        done = {"pv.kubernetes.io/bind-completed": "yes"} if self.chance(0.97) else {}
        claim = c.volume_claim(
            name, of, 1, {"annotations": done}, namespace, accessModes=[mode], volumeName=volume["metadata"]["name"]
        )
        claim["status"] = {"phase": "Bound" if self.chance(0.98) else "Lost"}
        self.objects += [claim, volume] if self.chance(0.98) else [claim]
        if self.chance(0.02):
            self.terminating.append(claim)
        if self.chance(0.04):
            source = {"persistentVolumeName": volume["metadata"]["name"]}
            spec = {"attacher": driver, "nodeName": self.choice(NODES), "source": source}
            self.objects.append(c.manifest(c.STORAGE, "VolumeAttachment", self.name("attachment"), spec=spec))
        return claim

    def _old_or_new_claim(self, pod, mode, plain):
        used = self._volume_claims[pod["metadata"]["namespace"]]
        alike = [claim for claim in used if claim["spec"]["accessModes"] == [mode]]
        claim = self.choice(alike) if alike and self.chance(0.4) else self._bound_claim(pod, None, mode, plain)
        if "nodeName" in pod["spec"]:
            used.append(claim)
        self._mount(pod, claim)

    def bound_volumes(self, pod):
        self._old_or_new_claim(pod, "ReadWriteOnce", plain=False)

    def single_pod_volumes(self, pod):
        self._old_or_new_claim(pod, "ReadWriteOncePod", plain=True)

    def attach_limits(self, pod):
        self.several(lambda: self._old_or_new_claim(pod, "ReadWriteOnce", plain=True), 2, 3, 4)

    def _waiting_claim(self, pod, of, name=None):
        notes = {"volume.kubernetes.io/selected-node": self.choice(NODES)} if self.chance(0.12) else {}
        spec = self.maybe(0.15, accessModes=self.some(MODES)) | self.maybe(0.05, volumeMode="Block")
        spec |= self.maybe(0.15, selector=self.selector())
        name, namespace = name or self.name("waiting"), pod["metadata"]["namespace"]
        self.objects.append(
            claim := c.volume_claim(name, of, self.randint(1, 5), {"annotations": notes}, namespace, **spec)
        )
        if self.chance(0.08):
            kept = {
                "claimRef": {"namespace": namespace, "name": name},
                "nodeAffinity": {"required": self.node_selector()},
            }
            self.objects.append(c.volume(self.name("kept"), of, self.randint(3, 6), None, DISKS, **kept))
        return claim

    def existing_volumes(self, pod):
        self.several(lambda: self._mount(pod, self._waiting_claim(pod, "local")), 1, 1, 2, 3)

    def provisioning(self, pod):
        classes = ["anywhere", "zonal", "tracked"] * 6 + ["immediate", "absent", ""]
        self.several(lambda: self._mount(pod, self._waiting_claim(pod, self.choice(classes))))
        if self.chance(0.03):
            self._mount(pod, c.volume_claim("absent"))

    def ephemeral_volumes(self, pod):
        owner = pod["metadata"]["name"]
        template = {"volumeClaimTemplate": {"spec": c.volume_claim("")["spec"]}}
        pod["spec"].setdefault("volumes", []).append({"name": "scratch", "ephemeral": template})
        if self.chance(0.9):
            name = f"{owner}-scratch"
            claim = self._bound_claim(pod, name) if self.chance(0.4) else self._waiting_claim(pod, "zonal", name)
            uid = UID + owner if self.chance(0.9) else "another"
            owners = [{"apiVersion": "v1", "kind": "Pod", "name": owner, "uid": uid, "controller": True}]
            claim["metadata"]["ownerReferences"] = owners

    def _ask(self, odds_of_selector=0.3, odds_of_all=0.0):
        of = self.choice(["gpu"] * 10 + ["fast-gpu", "nic", "any"] * 2 + (["absent"] if self.chance(0.2) else []))
        ask = {"deviceClassName": of}
        if of != "any" and self.chance(odds_of_selector):
            domain = f'"{NICS if of == "nic" else GPUS}"'
            ask["selectors"] = _cel(*self.several(lambda: self.choice(SELECTORS).replace('"D"', domain)))
        return ask | (
            {"allocationMode": "All"} if self.chance(odds_of_all) else {"count": self.choice([1, 1, 1, 2, 3])}
        )

    def _claim_devices(self, pod, *requests, **devices):
        requests = [{"name": f"r{index}", **each} for index, each in enumerate(requests)]
        claim = c.device_claim(self.name("devices"), 1, pod["metadata"]["namespace"], requests=requests, **devices)
        self.objects.append(claim)
        pod["spec"].setdefault("resourceClaims", []).extend(c.uses(claim["metadata"]["name"]))
        return claim

    def device_counts(self, pod):
        self.several(lambda: self._claim_devices(pod, *self.several(lambda: {"exactly": self._ask()})))

    def device_selectors(self, pod):
        self._claim_devices(pod, {"exactly": self._ask(1)})

    def all_devices(self, pod):
        asks = [self._ask(0.6, 1), *self.several(self._ask, 0, 0, 1)]
        self._claim_devices(pod, *({"exactly": each} for each in self.sample(asks, len(asks))))

    def _alternatives(self):
        return {"firstAvailable": [{"name": name, **self._ask(0.7)} for name in "abc"[: self.randint(2, 3)]]}

    def first_available(self, pod):
        self._claim_devices(pod, self._alternatives(), *self.several(lambda: {"exactly": self._ask()}, 0, 1))

    def matching_devices(self, pod):
        first = self._alternatives() if self.chance(0.3) else {"exactly": self._ask(0.1)}
        names = ["r0", "r1"] + (["r0/a"] if "firstAvailable" in first else [])
        keys = ["shared.example.com/root"] * 3 + [f"{GPUS}/{name}" for name in ("numa", "link", "fast", "firmware")]
        constraints = self.several(
            lambda: {"matchAttribute": self.choice(keys)} | self.maybe(0.4, requests=self.some(names))
        )
        self._claim_devices(pod, first, {"exactly": self._ask(0.1)}, constraints=constraints)

    def allocated_devices(self, pod):
        """A resident holds a device. A probe shares a resident's claim."""
        held = self._device_claims[pod["metadata"]["namespace"]]
        if "nodeName" not in pod["spec"]:
            for claim in self.some(held, 1) if held else ():
                pod["spec"].setdefault("resourceClaims", []).extend(c.uses(claim["metadata"]["name"]))
            return
        node = pod["spec"]["nodeName"] if self.chance(0.8) else None
        if free := self._free[node]:
            claim = self._claim_devices(pod, {"exactly": {"deviceClassName": "any"}})
            allocation = {"devices": {"results": [{"request": "r0", **free.pop(self.randrange(len(free)))}]}}
            if node:
                here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
                allocation["nodeSelector"] = {"nodeSelectorTerms": [here]}
            else:
                allocation |= self.maybe(0.5, nodeSelector={"nodeSelectorTerms": [self.node_term()]})
            user = {"resource": "pods", "name": pod["metadata"]["name"], "uid": UID + pod["metadata"]["name"]}
            claim["status"] = {"allocation": allocation, "reservedFor": [user]}
            held.append(claim)


RULES = [
    "resources",
    "node_affinity",
    "tolerations",
    "ports",
    "pod_affinity",
    "anti_affinity",
    "spread",
    "inline_disks",
    "bound_volumes",
    "single_pod_volumes",
    "attach_limits",
    "existing_volumes",
    "provisioning",
    "ephemeral_volumes",
    "device_counts",
    "device_selectors",
    "all_devices",
    "first_available",
    "matching_devices",
    "allocated_devices",
]
