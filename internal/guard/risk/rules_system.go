package risk

var serviceRules = subject{"services", Ask, []rule{
	{"systemctl", "stop|restart|disable|mask", "stops or restarts a service", "stop/restart system service"},
	{"systemctl", "kill|try-restart|condrestart|*-or-restart|force-reload|isolate|edit|revert|clean|freeze|set-default|set-property|set-environment|link", "stops or changes a service", ""},
	{"service rc-service invoke-rc.d", "* stop|restart|force-reload|try-restart", "stops or restarts a service", ""},
	{"service", "--full-restart", "stops or restarts a service", ""},
	{"supervisorctl pm2 sv s6-svc launchctl monit rc-update update-rc.d chkconfig apachectl apache2ctl caddy postfix fail2ban-client gitlab-ctl", "~stop|restart|delete|del|kill|down|off|remove|disable|unload|bootout|shutdown|graceful-stop|cleanse", "stops or restarts a service", ""},
	{"brew", "services stop|restart", "stops or restarts a service", ""},
	{"snap", "stop|restart|disable", "stops or restarts a service", ""},
	{"nginx", "-s=stop|-s=quit", "stops the web server", ""},
	{"pkill", "-9", "ends processes by name, with no chance to save", "force kill processes"},
	{"pkill killall killall5 skill", "!-9|-0|-l", "ends processes by name", ""},
	{"killall skill", "-9", "ends processes by name, with no chance to save", ""},
	{"fuser", "-k|--kill", "ends the processes that use a file or port", ""},
	{"loginctl", "terminate-*|kill-*|disable-linger", "ends a user's processes", ""},
	{"tmux", "kill-server|kill-session", "ends the programs in its terminals", ""},
	{"crontab", "!-l", "replaces or removes the scheduled jobs", ""},
	{"crontab", "-r", "replaces or removes the scheduled jobs", ""},
	{"postsuper", "-d", "deletes queued mail", ""},
	{"certbot", "delete|revoke|unregister", "withdraws a certificate", ""},
}}

var systemRules = subject{"system", Ask, []rule{
	{"reboot poweroff halt kexec", "", "restarts or stops the machine", ""},
	{"shutdown", "!-c|--show", "restarts or stops the machine", ""},
	{"upsmon", "~fsd", "shuts down every machine on the UPS", ""},
	{"upscmd upsdrvctl", "~shutdown*|load.off*", "cuts the power of the machines on the UPS", ""},
	{"init telinit", "*", "restarts or stops the machine", ""},
	{"systemctl loginctl", "reboot|poweroff|halt|kexec|soft-reboot|suspend|hibernate|hybrid-sleep|rescue|emergency", "restarts or stops the machine", ""},
	{"systemctl", "start ~reboot.*|poweroff.*|halt.*|shutdown.*|rescue.*|emergency.*", "restarts or stops the machine", ""},
	{"sysctl", "~*=*", "changes a kernel setting", ""},
	{"sysctl", "-w|-p|--write|--load|--system", "changes a kernel setting", ""},
	{"rmmod insmod", "", "changes the running kernel", ""},
	{"modprobe", "-r|--remove", "changes the running kernel", ""},
	{"setenforce aa-disable aa-teardown aa-complain", "", "changes a security module", ""},
	{"auditctl", "-D|-e", "changes what is audited", ""},
	{"date hwclock", "-s|--set", "sets the clock", ""},
	{"timedatectl hostnamectl", "set-time|set-ntp|set-hostname", "changes the machine's clock or name", ""},
}}

var networkRules = subject{"network", Ask, []rule{
	{"iptables", "!-L|-S|-C|-V|-h|--list*|--check", "changes the firewall", ""},
	{"iptables", "-F|-X|-P|--flush", "changes the firewall", ""},
	{"iptables-restore ip6tables-restore", "!-t|--test", "replaces the firewall's rules", ""},
	{"nft", "!list|monitor|describe !-c|--check", "changes the firewall", ""},
	{"nft", "~*flush*|*delete*", "changes the firewall", ""},
	{"ufw", "!--dry-run !~status|show|version|list|info *", "changes the firewall", ""},
	{"firewall-cmd", "--add*|--remove*|--set*|--change*|--delete*|--new*|--panic-on|--reload|--complete-reload|--runtime-to-permanent", "changes the firewall", ""},
	{"ipset", "flush|destroy|del|add|swap|restore", "changes the firewall", ""},
	{"pfctl", "-d|-e|-f|-F", "changes the firewall", ""},
	{"ip bridge tc", "* set|add|a|del*|d|flush|f|change|replace|append", "changes links, addresses or routes", ""},
	{"ip", "l* s|se *", "changes a network link", ""},
	{"resolvectl", "dns|domain * *", "changes how names are resolved", ""},
	{"route brctl", "add*|del*|flush", "changes routes or bridges", ""},
	{"ifconfig", "* *", "changes a network link", ""},
	{"ifdown ifreload", "", "takes a network link down", ""},
	{"dhclient", "-r", "gives up the machine's address", ""},
	{"nmcli", "~down|off|delete|del|disconnect|modify|mod", "changes a network connection", ""},
	{"netplan networkctl", "apply|try|down|delete|reconfigure", "changes a network connection", ""},
	{"wg-quick tailscale", "down|logout", "takes a tunnel down", ""},
	{"wg", "set|setconf|syncconf", "changes a tunnel", ""},
	{"ethtool", "-s|--change", "changes a network link", ""},
}}

var remoteShellRules = subject{"reverse-shell", Ask, []rule{
	{"nc", "-e|-c|--exec|--sh-exec|--lua-exec", "hands a program to whoever is at the other end", ""},
	{"socat", "~exec:*|system:*|shell:*", "hands a program to whoever is at the other end", ""},
}}

var userRules = subject{"users", Ask, []rule{
	{"useradd adduser userdel deluser usermod groupdel delgroup groupmod gpasswd chpasswd newusers chsh vipw vigr smbpasswd", "", "changes who may log in, or their rights", ""},
	{"passwd", "!-S|--status", "changes or locks a password", ""},
	{"chage", "!-l|--list", "changes when an account expires", ""},
	{"visudo", "!-c|--check", "changes who may act as root", ""},
	{"ssh-copy-id", "", "lets a key log in to another host", ""},
	{"pveum", "~delete|del|add|modify|passwd|userdel", "changes who may log in, or their rights", ""},
	{"gpg", "--delete-secret*", "deletes a private key", ""},
}}

var packageRules = subject{"packages", Ask, []rule{
	{"apt apt-get aptitude nala dnf yum microdnf zypper apk snap flatpak brew pkg opkg port", "remove|purge|autoremove|autopurge|erase|del|delete|rm|uninstall !-s|--simulate|--dry-run", "removes packages", ""},
	{"apt apt-get", "install ~*-", "removes packages", ""},
	{"dnf yum", "history|group undo|rollback|remove", "removes packages", ""},
	{"dpkg", "-r|-P|--remove|--purge", "removes packages", ""},
	{"rpm nix-env", "-e|--erase|--uninstall", "removes packages", ""},
	{"pacman yay paru", "-R|--remove", "removes packages", ""},
	{"emerge", "-C|-c|--unmerge|--depclean", "removes packages", ""},
	{"pip pipx gem conda mamba micromamba", "uninstall|remove", "removes packages", ""},
	{"uv conda mamba micromamba", "pip|env uninstall|remove", "removes packages", ""},
	{"npm pnpm yarn", "uninstall|remove|rm -g|--global", "removes packages", ""},
	{"npm", "unpublish", "withdraws a published package", ""},
	{"nix-collect-garbage", "-d|--delete*", "deletes the generations that a rollback needs", ""},
	{"do-release-upgrade", "!-c", "upgrades the whole system", ""},
}}

var credentialRules = subject{"credentials", Ask, []rule{
	{"gpg", "--export-secret*", "shows a private key", ""},
	{"kubectl", "get ~secret|secrets|secret/*|secrets/* -o=*yaml*|-o=*json*|-o=*template*|--output=*yaml*|--output=*json*", "shows secrets", ""},
	{"kubectl", "config view --raw|--flatten", "shows secrets", ""},
	{"gh", "auth token", "shows a token", ""},
	{"gcloud az", "~print-access-token|get-access-token", "shows a token", ""},
	{"aws", "* get-secret-value|export-credentials", "shows secrets", ""},
	{"vault", "~read|get|delete|destroy|revoke|seal|disable", "shows or removes secrets", ""},
	{"wg", "showconf", "shows a private key", ""},
	{"ps", "e|eww|ew|auxe|auxew|auxeww|auxwwe|axe|axeww|wwe", "shows the environment of other programs", ""},
	{"getent", "shadow|gshadow", "shows password hashes", ""},
	{"security", "dump-keychain|find-*-password", "shows passwords", ""},
}}
