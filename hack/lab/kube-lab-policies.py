"""Enforces NetworkPolicies for the pods of one node of kube-lab, with IPv4 rules in the table mangle of that node's network."""
import ipaddress
import json
import ssl
import subprocess
import sys
import threading
import time
import urllib.request

run, address, node, node_ip = sys.argv[1:]
token = open(f"{run}/tokens.csv").read().split(",")[0]
tls = ssl.create_default_context(cafile=f"{run}/cert.pem")
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))

PATHS = {"pods": "/api/v1/pods", "namespaces": "/api/v1/namespaces", "policies": "/apis/networking.k8s.io/v1/networkpolicies"}
# The lab's DNS server is no pod, but a policy may choose it as if it were CoreDNS.
DNS = {"metadata": {"namespace": "kube-system", "labels": {"k8s-app": "kube-dns"}}}
seen: dict[str, dict[str, dict]] = {}
changed = threading.Event()


def get(path: str):
    return opener.open(urllib.request.Request(f"https://{address}:6443{path}", headers={"Authorization": "Bearer " + token}))


def follow(kind: str) -> None:
    """Keeps seen[kind] up to date. It replaces that dictionary and never changes it, so a reader needs no lock."""
    while True:
        try:
            listed = json.load(get(PATHS[kind] + "?resourceVersion=0"))
            known = {item["metadata"]["uid"]: item for item in listed["items"]}
            events = map(json.loads, get(f"{PATHS[kind]}?watch=1&resourceVersion={listed['metadata']['resourceVersion']}"))
            while True:
                seen[kind] = dict(known)
                changed.set()
                event = next(events, {"type": "ERROR"})
                if event["type"] == "ERROR":
                    break
                known[event["object"]["metadata"]["uid"]] = event["object"]
                if event["type"] == "DELETED":
                    del known[event["object"]["metadata"]["uid"]]
        except Exception as error:  # If this thread ended, the rules would stay as they are.
            print(kind, error, flush=True)
            time.sleep(0.2)


def selects(selector: dict, item: dict) -> bool:
    labels = item.get("metadata", {}).get("labels", {})

    def holds(term: dict) -> bool:
        found = labels.get(term["key"]) in term["values"] if term.get("values") else term["key"] in labels
        return found == (term["operator"] in ("In", "Exists"))

    return selector.get("matchLabels", {}).items() <= labels.items() and all(map(holds, selector.get("matchExpressions", [])))


def is_peer(peer: dict, pod: dict, home: str, namespaces: dict) -> bool:
    namespace = pod["metadata"]["namespace"]
    near = selects(peer["namespaceSelector"], namespaces.get(namespace, {})) if "namespaceSelector" in peer else namespace == home
    return "ipBlock" not in peer and near and selects(peer.get("podSelector", {}), pod)


def ranges(block: dict) -> list[str]:
    networks = [ipaddress.ip_network(block["cidr"], strict=False)]
    for hole in (ipaddress.ip_network(cidr, strict=False) for cidr in block.get("except", [])):
        outside = [network for network in networks if not network.subnet_of(hole)]
        networks = [rest for network in outside for rest in (network.address_exclude(hole) if hole.subnet_of(network) else [network])]
    return [str(network) for network in networks if network.version == 4]


def ports(rule: dict, server: dict):
    """Yields each protocol and range of ports that a rule opens. A port's name counts only if the server's pod has it."""
    for port in rule.get("ports") or [{"protocol": "all"}]:
        numbers = [port.get("port", 0)]
        if isinstance(numbers[0], str):
            declared = [own for container in server.get("spec", {}).get("containers", []) for own in container.get("ports", [])]
            numbers = [own["containerPort"] for own in declared if (own.get("name"), own["protocol"]) == (port["port"], port["protocol"])]
        for number in numbers:
            yield port["protocol"].lower(), number, port.get("endPort", number or 65535)


def openings(rule: dict, egress: bool, pod: dict, pods: dict, namespaces: dict):
    """Yields each address at the far end, protocol and range of ports that a rule allows for a pod."""
    peers, home = rule.get("to" if egress else "from"), pod["metadata"]["namespace"]
    blocks = [cidr for peer in peers or [{"ipBlock": {"cidr": "0.0.0.0/0"}}] if "ipBlock" in peer for cidr in ranges(peer["ipBlock"])]
    far = {cidr: {} for cidr in blocks}
    far |= {ip: other for ip, other in pods.items() if not peers or any(is_peer(peer, other, home, namespaces) for peer in peers)}
    for cidr, other in far.items():
        yield from ((cidr, *port) for port in ports(rule, other if egress else pod))
    if egress and any(is_peer(peer, DNS, home, namespaces) for peer in peers or []):
        for protocol, first, last in ports(rule, DNS):
            yield from ((address, each, 53, 53) for each in ("udp", "tcp") if protocol in (each, "all") and first <= 53 <= last)


def chain(direction: str, living: list, policies: list, namespaces: dict):
    """Yields the rules for Ingress or Egress. What is allowed returns, so that it still has to pass the other direction."""
    near, far = ("-s", "-d") if direction == "Egress" else ("-d", "-s")
    pods = {pod["status"]["podIP"]: pod for pod in living if "podIP" in pod["status"]}
    starting = False
    yield "-m conntrack --ctstate ESTABLISHED,RELATED -j RETURN"
    for pod in (pod for pod in living if pod["spec"].get("nodeName", node) == node):
        specs = [policy["spec"] for policy in policies if policy["metadata"]["namespace"] == pod["metadata"]["namespace"]]
        specs = [spec for spec in specs if direction in spec["policyTypes"] and selects(spec.get("podSelector", {}), pod)]
        if not (ip := pod["status"].get("podIP")):
            starting = starting or bool(specs)
            continue
        for rule in (rule for spec in specs for rule in spec.get(direction.lower(), [])):
            for cidr, protocol, first, last in openings(rule, direction == "Egress", pod, pods, namespaces):
                yield f"{near} {ip} {far} {cidr} -p {protocol}{'' if protocol == 'all' else f' --dport {first}:{last}'} -j RETURN"
        yield f"{near} {ip} ! {far} {ip} -j DROP" if specs else f"{near} {ip} -j RETURN"
    if starting:
        # A pod runs before its status has its address. So while an isolated pod starts, every address that is not known yet waits.
        yield from (f"{near} {ip} -j RETURN" for ip in [node_ip, *(ip for ip in pods if pods[ip]["spec"]["nodeName"] == node)])
        yield f"{near} {node_ip}/24 -j DROP"


def ruleset() -> str:
    namespaces = {item["metadata"]["name"]: item for item in seen["namespaces"].values()}
    ignored = {name for name, item in namespaces.items() if item["metadata"].get("annotations", {}).get("kube-lab/policies") == "ignore"}
    policies = [policy for policy in seen["policies"].values() if policy["metadata"]["namespace"] not in ignored]
    living = [pod for pod in seen["pods"].values() if not pod["spec"].get("hostNetwork") and pod["status"]["phase"] in ("Pending", "Running")]
    lines = ["*mangle", ":Ingress -", ":Egress -", "-F FORWARD", "-F INPUT"]
    if policies:
        lines += ["-A FORWARD -j Egress", "-A FORWARD -j Ingress", "-A INPUT -j Egress"]
        lines += [f"-A {direction} {rule}" for direction in ("Ingress", "Egress") for rule in chain(direction, living, policies, namespaces)]
    return "\n".join([*lines, "COMMIT", ""])


for name in PATHS:
    threading.Thread(target=follow, args=[name], daemon=True).start()
applied = ""
while changed.wait():
    changed.clear()
    if len(seen) == len(PATHS) and (wanted := ruleset()) != applied:
        if subprocess.run(["iptables-restore", "--noflush", "--wait"], input=wanted, text=True).returncode == 0:
            applied = wanted
        else:
            time.sleep(0.5)
            changed.set()
