package risk

import "strings"

// family is the name under which the tables know a program and its near relations.
func family(name string) string {
	switch name = strings.TrimSuffix(name, ".exe"); name {
	case "bash", "dash", "zsh", "ksh", "mksh", "ash", "fish", "csh", "tcsh", "rbash":
		return "sh"
	case "gawk", "mawk", "nawk":
		return "awk"
	case "egrep", "fgrep", "zgrep", "rg", "ag":
		return "grep"
	case "grm", "gsed", "gfind", "gtar":
		return name[1:]
	case "nodejs":
		return "node"
	case "podman", "nerdctl", "docker-compose", "podman-compose", "crictl":
		return "docker"
	case "oc":
		return "kubectl"
	case "tofu", "terragrunt":
		return "terraform"
	case "mariadb", "mariadb-admin", "mariadb-dump":
		return "mysql" + strings.TrimPrefix(name[len("mariadb"):], "-")
	case "valkey-cli", "keydb-cli":
		return "redis-cli"
	case "mongo":
		return "mongosh"
	case "ip6tables", "iptables-nft", "iptables-legacy", "ebtables", "arptables":
		return "iptables"
	case "ncat", "netcat", "nc.traditional":
		return "nc"
	case "aws-cli":
		return "aws"
	}
	if stem, _, _ := strings.Cut(name, "."); in("mkfs fsck", stem) {
		return stem
	}
	if stem := strings.TrimRight(name, "0123456789."); in("python perl ruby php lua pip", stem) {
		return stem
	} else if in("pypy ipython", stem) {
		return "python"
	}
	return name
}

const (
	// namePrograms do not show what is in the files that they name, or have their reads judged elsewhere.
	namePrograms = "echo printf : true false test [ ls stat file du df wc tree realpath readlink dirname basename namei lsattr getfacl lsof mkdir touch" +
		" sha256sum sha1sum md5sum which type whereis man info help apropos whatis tldr cd pushd export declare local alias trap eval xargs" +
		" rm unlink rmdir chmod chown chgrp setfacl find cp mv install ln rsync scp sftp tar tee ssh-add ssh-keygen ssh-copy-id logger"
	// dataPrograms never run their arguments.
	dataPrograms = "cat tac head tail less more grep jq sort uniq cut tr diff cmp comm column strings base64 xxd od zip gunzip zcat date sleep seq" +
		" ps pgrep pidof top last id groups getent dig host nslookup ping whois mail mailx sendmail wall notify-send say locate compgen hash" +
		" make cmake just task go cargo gcc cc g++ clang mvn gradle gradlew pytest apt-cache apt-file dpkg-query openssl pg_dump mysqldump"
	// everydayWords name programs with rules, but as arguments they are far more often just words.
	everydayWords = "install at batch script source . init mount passwd hermes set export eval touch patch route"
	// destructiveVerbs mean the same to nearly every program, but projectTools only drop what they can fetch again.
	destructiveVerbs = "delete|del|rm|remove|destroy|purge|prune|wipe|erase|drop|truncate|reset|factory-reset|uninstall|terminate|nuke"
	projectTools     = "poetry pipenv pdm bundle composer rustup nvm pyenv asdf mise dotnet ccache pre-commit npm pnpm yarn pip uv helm"
	// keyOptions name a credential for the program to use, not to show.
	keyOptions = "--key --cert --key-file --keyfile --private-key --identity --identity-file --kubeconfig --defaults-file --defaults-extra-file" +
		" --netrc-file --password-file --ssh-key --config -key -inkey -CAkey -keyout"
)

// outputOptions name a file that the program writes.
func outputOptions(name string) string {
	switch name {
	case "sort", "gpg", "gcc", "cc", "go":
		return "-o --output"
	case "pg_dump", "pg_dumpall":
		return "-f --file"
	case "openssl":
		return "-out -keyout"
	}
	return "--output-file --result-file"
}

// grammarOf lists the options that take a value, where a rule would otherwise misread it.
func grammarOf(name string) (g grammar) {
	switch name {
	case "git":
		g.valued = "-C -c -m -b -B -e -o --git-dir --work-tree --message --source --exclude --depth --branch"
	case "docker":
		g.valued = "-H -p --host --context --file --project-name --profile --env-file"
	case "kubectl", "helm":
		g.valued = "-n -o -l -c --namespace --context --kubeconfig --output --selector --replicas"
	case "systemctl":
		g.valued = "-H -M -t -p -s -n -o"
	case "hermes":
		g.valued = "-p -m -q -t -s -r --profile"
	case "grep":
		g.valued = "-e -f -m -A -B -C -g -t --regexp --file --include --exclude --exclude-dir --glob"
	case "sed":
		g = grammar{valued: "-e -f -l --expression --file", attached: "-i"}
	case "awk":
		g.valued = "-F -v -f -e -i --file --source --include"
	case "cp", "mv", "ln", "install":
		g.valued = "-t -S -m -o -g --target-directory --suffix --mode --owner --group"
	case "rsync":
		g.valued = "-e -f --rsh --filter --exclude --include --exclude-from --files-from --bwlimit --link-dest --rsync-path --port"
	case "scp":
		g.valued = "-i -P -o -F -J -l -c"
	case "tar":
		g.valued = "-f -C -T -X -I --file --directory --exclude --to-command --use-compress-program"
	case "unzip":
		g.valued = "-d -P"
	case "truncate", "shred", "touch":
		g.valued = "-s -n -r -d -t --size --reference"
	case "setfacl":
		g.valued = "-m -x"
	case "curl":
		g.valued = "-X -o -H -d -F -T -u -A -e -b -c -w -m -x -K --request --output --output-dir --header --data --form --upload-file --key --cert"
	case "wget":
		g.valued = "-O -P -o -t -T --output-document --directory-prefix --method"
	case "xargs":
		g = grammar{valued: "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs", attached: "-i -l -e", leading: true}
	case "parallel":
		g = grammar{valued: "-j -n -N -S -a -P --jobs --sshlogin --colsep --joblog", leading: true}
	case "redis-cli":
		g = grammar{valued: "-h -p -a -n -u -s -r -i -d -t --user --pass --pattern --count --cert --key --cacert --rdb --cluster", leading: true}
	case "mongosh":
		g.valued = "--eval -u -p"
	case "ansible":
		g.valued = "-m -a -i -u -e -l -f --module-name --args"
	case "crontab":
		g.valued = "-u"
	case "mount":
		g.valued = "-t -o"
	case "iptables":
		g.valued = "-t"
	case "tmux", "screen":
		g.valued = "-t -L -S -p"
	case "nginx":
		g.valued = "-s -c"
	case "date":
		g = grammar{valued: "-d -r -f", attached: "-I"}
	case "printf":
		g = grammar{valued: "-v", leading: true}
	case "pg_restore":
		g.valued = "-d -h -p -U -f -j -t -n"
	default:
		g.valued = outputOptions(name)
	}
	return g
}
