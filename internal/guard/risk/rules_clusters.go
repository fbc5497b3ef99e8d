package risk

var containerRules = subject{"containers", Ask, []rule{
	{"docker", "rm|rmi|rmp|kill|stop|restart|pause|down", "stops or removes containers or images", ""},
	{"docker", "container|image|volume|network|system|builder|buildx|compose|stack|service|node|secret|config|pod|machine|plugin rm|remove|prune|kill|stop|restart|pause|down|reset", "stops or removes containers, images or volumes", ""},
	{"docker", "swarm leave", "takes the node out of its swarm", ""},
	{"docker", "service scale ~*=0", "stops a service", ""},
	{"docker", "~up -V|--renew-anon-volumes", "replaces volumes with empty ones", ""},
	{"docker", "network|service|node disconnect|update|rollback|demote", "changes a running service", ""},
	{"docker", "run|create ~prune|forget|purge|destroy", "starts a container that is told to delete something", ""},
	{"ctr", "~rm|delete|del|kill|prune", "stops or removes containers or images", ""},
}}

var clusterRules = subject{"clusters", Ask, []rule{
	{"kubectl", "delete|drain|cordon|taint|replace|apply|patch|edit|scale|set !--dry-run !view-last-applied", "changes or removes what runs in the cluster", ""},
	{"kubectl", "delete|drain|replace|apply --dry-run=none|--dry-run=false", "changes or removes what runs in the cluster", ""},
	{"kubectl", "label|annotate ~*-", "takes a label away, which can move or expose pods", ""},
	{"kubectl", "rollout restart|undo", "replaces running pods", ""},
	{"kubectl", "create *rolebinding|token", "hands out rights in the cluster", ""},
	{"kubectl", "config delete-*|unset", "removes access to a cluster", ""},
	{"helm helmfile", "uninstall|delete|del|un|rollback|upgrade|destroy !--dry-run", "removes or replaces a release", ""},
	{"kubeadm k0s talosctl", "reset|upgrade|reboot|shutdown", "resets or restarts a node", ""},
	{"talosctl", "etcd remove-member|leave", "takes a node out of its cluster", ""},
	{"kind minikube k3d eksctl kops flux argocd istioctl nomad", "~delete|uninstall|stop|purge|drain", "removes a cluster or what runs in it", ""},
	{"k3s-uninstall.sh k3s-agent-uninstall.sh k3s-killall.sh rke2-uninstall.sh", "", "takes the node down", ""},
	{"terraform", "destroy|apply|taint|force-unlock|run-all", "changes or destroys infrastructure", ""},
	{"terraform", "state|workspace rm|mv|push|delete", "changes the record of what exists", ""},
	{"pulumi cdk serverless", "destroy|up|remove", "changes or destroys infrastructure", ""},
}}

var machineRules = subject{"machines", Ask, []rule{
	{"virsh", "destroy|undefine|shutdown|reboot|reset|suspend|*-delete|*-destroy|*-undefine|*-wipe|*-revert|detach-*", "stops or removes a machine or its storage", ""},
	{"qm pct", "destroy|stop|shutdown|reboot|reset|suspend|rollback|delsnapshot|restore|unlink|migrate|template", "stops or removes a guest, or its data", ""},
	{"qm pct", "set --delete|-delete", "removes part of a guest", ""},
	{"qm", "disk unlink", "removes a guest's disk", ""},
	{"qmrestore", "--force", "writes over a guest", ""},
	{"pvesm pvecm pvesh pveceph", "free|remove|delete|delnode|destroy*|purge|prune-backups", "removes storage or a node", ""},
	{"lxc incus multipass vagrant machinectl", "delete|rm|remove|destroy|purge|stop|halt|restart|reboot|poweroff|terminate|restore|rebuild", "stops or removes a guest", ""},
	{"lxc incus", "storage|network|image|profile|snapshot|project|file ~delete|rm|restore", "removes a guest's storage or network", ""},
	{"lxc-destroy lxc-stop", "", "stops or removes a guest", ""},
	{"VBoxManage vboxmanage", "unregistervm|controlvm|closemedium", "stops or removes a machine", ""},
	{"qemu-img", "resize|rebase|commit", "rewrites a disk image", ""},
	{"ipmitool", "~off|cycle|reset|soft", "cuts a machine's power", ""},
	{"ansible-playbook ansible-pull", "!-C|--check|--syntax-check|--list*", "changes many hosts at once", ""},
	{"salt salt-call", "~cmd.*|state.apply|state.highstate|system.*|file.remove|pkg.remove|service.stop", "changes many hosts at once", ""},
}}

var cloudRules = subject{"cloud", Ask, []rule{
	{"aws", "s3 rm|rb|mv !--dryrun", "deletes stored objects", ""},
	{"aws gsutil gcloud s3cmd mc azcopy", "~sync|rsync|mirror --delete*|--remove|-d", "deletes stored objects", ""},
	{"aws", "* delete*|terminate*|stop-*|reboot-*|remove-*|deregister-*|detach-*|revoke-*|disable-*|purge-*|release-*|batch-delete*|schedule-key-deletion|put-bucket-policy|put-bucket-acl|authorize-*|change-resource-record-sets !--dry-run", "removes, stops or exposes cloud resources", ""},
	{"aws", "iam create-*|attach-*|put-*|update-*|add-*", "hands out rights in the cloud account", ""},
	{"gcloud az doctl hcloud linode-cli openstack oci scw aliyun vultr-cli flyctl fly heroku vercel wrangler bq", "~delete|delete-*|destroy|*:destroy|rm|remove|purge|terminate|stop|reset|*:reset|restart|reboot|deallocate|rebuild|poweroff|power-off|shutdown|*-iam-policy-binding", "removes or stops cloud resources", ""},
	{"gsutil s3cmd s5cmd mc azcopy b2", "rm|rb|del|remove|delete*", "deletes stored objects", ""},
	{"curl", "-X=delete|--request=delete", "asks a server to delete something", ""},
	{"curl", "~*_delete_by_query*|*/delete_series*", "asks a server to delete something", ""},
	{"wget", "--method=delete", "asks a server to delete something", ""},
	{"http https xh", "delete", "asks a server to delete something", ""},
}}
