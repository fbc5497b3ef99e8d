package risk

const (
	vitalFolders = "/home /root /etc /usr /var /bin /sbin /boot /lib /lib64"
	// What lies straight in these is, as a rule, all of one service's or one user's data.
	dataParents = "/ /srv/ /data/ /opt/ /mnt/ /home/ /var/ /var/www/"
	homeFolders = "Documents Pictures Photos Desktop .config .local"
	scratch     = "/tmp /var/tmp /dev/shm"
	notDevices  = "/dev/null /dev/zero /dev/full /dev/stdout /dev/stderr /dev/stdin /dev/tty /dev/fd /dev/pts /dev/shm /proc/self/fd"
	// Folders of the agent's home that hold work, not state.
	ownWork = ".hermes/workspace .hermes/sandboxes .hermes/cache .hermes/tmp .hermes/plans" +
		" .hermes/profiles/*/workspace .hermes/profiles/*/sandboxes .hermes/profiles/*/cache .hermes/profiles/*/tmp"
	// Reading one of these folders as a whole reads the credentials in it.
	credentialFolders = ".ssh .aws .gnupg .kube .docker .azure .hermes"
)

// pathRules are tried in order; the first that a path meets is reported.
var pathRules = [...]pathRule{
	{Hardline, "block-device", write,
		"/dev/sd* /dev/nvme* /dev/hd* /dev/mmcblk* /dev/vd* /dev/xvd* /dev/md* /dev/dm-* /dev/mapper /dev/disk* /dev/rdisk* /dev/zvol /dev/rbd*", "",
		"is a disk: writing to it destroys what it holds"},

	{Ask, "agent-keys", read,
		".hermes/.env* .hermes/auth.json* .hermes/mcp-tokens .hermes/profiles/*/.env* .hermes/profiles/*/auth.json* .hermes/profiles/*/mcp-tokens", "*.example",
		"holds the agent's own keys"},
	{Ask, "credentials", read,
		".ssh/* id_rsa id_dsa id_ecdsa id_ed25519 /etc/ssh/ssh_host_*_key /etc/ssl/private/* /etc/pki/tls/private/* privkey*.pem *-key.pem *.p12 *.pfx *.kdbx" +
			" /etc/*/*.key /etc/*/*/*.key /etc/wireguard/* /etc/pve/priv/* .gnupg/* .password-store",
		"*.pub .ssh/config* .ssh/known_hosts* .ssh/authorized_keys* .gnupg/*.conf",
		"holds private keys"},
	{Ask, "credentials", read,
		"/etc/shadow* /etc/gshadow* /etc/master.passwd /etc/krb5.keytab /etc/mysql/debian.cnf /etc/kubernetes/admin.conf /etc/rancher/k3s/k3s.yaml" +
			" /run/secrets/* /var/run/secrets/* .aws/credentials .aws/sso .azure/* .config/gcloud/* .kube/config .docker/config.json .config/gh/hosts.yml" +
			" rclone.conf .netrc .pgpass .my.cnf .mylogin.cnf .git-credentials .pypirc .vault-token .s3cfg .cargo/credentials* credentials.tfrc.json" +
			" /home/*/.npmrc /root/.npmrc", "",
		"holds passwords or tokens"},
	{Ask, "credentials", read, "/proc/*/environ /proc/*/task/*/environ /proc/*/mem /proc/kcore /dev/mem", "",
		"shows the secrets of a running program"},

	{Ask, "agent-state", change | checkout, ".hermes", ownWork, "is the agent's own state or settings"},
	{Ask, "agent-state", change, "bin/hermes hermes*.service hermes*.service.d ai.hermes.*", "", "is the agent's own program or service"},
	{Ask, "access-file", write | remove,
		".ssh .aws .gnupg .kube .docker/config.json .azure .config/gh .config/gcloud .netrc .pgpass .my.cnf .npmrc .pypirc .git-credentials" +
			" /home/*/.docker /root/.docker", "",
		"decides who may log in, or holds credentials"},
	{Ask, "access-file", change, "/etc/passwd /etc/shadow /etc/group /etc/gshadow /etc/sudoers* /etc/doas.conf /etc/pam.d", "",
		"decides who may log in and with which rights"},
	{Ask, "startup-file", write | remove,
		".bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin .kshrc .cshrc .tcshrc .xprofile .pam_environment" +
			" .config/fish .config/systemd .config/autostart .config/environment.d Library/LaunchAgents .gitconfig .git/hooks .git/config", "",
		"holds commands that run later without being asked for"},
	{Ask, "git", rewrite | remove, ".git", "*.lock .git/info", "is part of a repository's history"},
	{Ask, "system-file", change,
		"/etc /private/etc /boot /efi /usr /bin /sbin /lib /lib32 /lib64 /var/lib /var/spool /var/mail /proc /sys /dev /run /var/run /nix /System",
		notDevices + " /usr/local/bin /usr/local/src /usr/local/share /usr/local/go /usr/src /run/user /run/lock /run/media",
		"belongs to the system"},
	{Ask, "system-file", remove, "/usr/local /swapfile /swap.img", "", "belongs to the system"},
	{Ask, "data-file", rewrite | remove,
		"*.db *.db-wal *.sqlite *.sqlite-wal *.sqlite3 *.duckdb *.rdb *.aof *.ibd *.mdf ibdata* ib_logfile* mysql-bin.* binlog.* pg_wal pg_xlog pgdata" +
			" *.qcow2 *.vmdk *.vdi *.tfstate *.kdbx", scratch + " backup*",
		"is a database or a disk image"},
	{Ask, "data-file", remove, "backup backups /backup* *.dump *.sql.gz *.sql.zst *.img *.key *.pem", scratch, "is a backup or a key, and may be the only copy"},
	{Ask, "data-file", truncate | remove, ".env", scratch, "holds settings and keys that are kept nowhere else"},
	{Ask, "log-file", rewrite | remove, "/var/log .bash_history .zsh_history", "", "is a record of what has happened"},
	{Ask, "empty-file", empty, "/*", scratch + " " + notDevices, "is emptied"},
}
