package risk

// windowsSubjects are in lower case. A program may be a glob, and -x is read as the operand /x.
var windowsSubjects = [...]*subject{
	{"format", Hardline, []rule{
		{"format-volume clear-disk", "", "erases a volume or a disk", ""},
		{"format", "~*:|*:/|*volume*", "erases a volume", ""},
	}},
	{"disks", Ask, []rule{
		{"format diskpart initialize-disk set-disk new-partition set-partition resize-partition repair-volume enable-bitlocker", "", "changes disks or volumes", ""},
		{"bcdedit", "* !~/enum|/v", "changes how Windows starts", ""},
		{"chkdsk", "~/f|/r|/x|/b", "repairs a volume, and may take it offline", ""},
		{"manage-bde", "!~/status", "changes or shows a volume's encryption", ""},
		{"cipher", "~/w*|/e|/d", "encrypts, decrypts or wipes", ""},
		{"mountvol fsutil", "~/d|/p|deletejournal|setzerodata|dismount|set", "changes a volume", ""},
	}},
	{"files", Ask, []rule{
		{"robocopy", "~/mir|/purge|/mov|/move", "deletes files as it copies", ""},
		{"icacls cacls", "~/grant*|/deny|/remove*|/reset|/setowner|/inheritance*|/restore|/g|/p|/r|/d", "changes who may use files", ""},
		{"takeown set-acl", "", "changes who may use files", ""},
		{"sdelete sdelete64", "", "wipes files", ""},
	}},
	{"backups", Ask, []rule{
		{"vssadmin wbadmin", "delete|resize|disable|revert", "deletes shadow copies or backups", ""},
		{"wbadmin", "start *recovery", "restores over what is there", ""},
		{"diskshadow restore-computer restore-vm* restore-sqldatabase", "", "deletes or restores snapshots", ""},
		{"wevtutil", "cl|clear-log|sl|set-log", "clears or changes an event log", ""},
	}},
	{"services", Ask, []rule{
		{"stop-service restart-service suspend-service set-service new-service remove-service", "", "stops or changes a service", ""},
		{"sc", "~stop|pause|delete|create|config|failure|sdset", "stops or changes a service", ""},
		{"net net1", "stop|pause", "stops a service", ""},
		{"iisreset", "!~/status", "restarts the web server", ""},
		{"stop-process taskkill tskill logoff", "", "ends processes", ""},
	}},
	{"schedule", Ask, []rule{
		{"register-scheduled* set-scheduled* unregister-scheduled* disable-scheduled* start-scheduledtask", "", "changes or runs a scheduled task", ""},
		{"schtasks", "~/create|/delete|/change|/run|/end", "changes or runs a scheduled task", ""},
	}},
	{"system", Ask, []rule{
		{"restart-computer stop-computer", "", "restarts or stops the machine", ""},
		{"shutdown", "!~/a", "restarts or stops the machine", ""},
		{"rename-computer add-computer set-date set-executionpolicy set-mppreference add-mppreference sysprep", "", "changes the system's settings or protection", ""},
		{"auditpol secedit", "~/set|/clear|/remove|/configure", "changes the security policy", ""},
		{"msiexec dism", "~/x*|/uninstall|/remove-*|/disable-*", "removes software", ""},
		{"wmic", "~delete|call|set|create", "changes the system through WMI", ""},
		{"invoke-cimmethod invoke-wmimethod set-ciminstance set-wmiinstance new-ciminstance", "", "changes the system through WMI", ""},
	}},
	{"registry", Ask, []rule{
		{"reg", "add|delete|import|restore|load|unload|copy|save", "changes the registry or copies a hive", ""},
		{"regedit regini regsvr32", "", "changes the registry", ""},
		{"setx", "~/m", "changes the machine's environment", ""},
	}},
	{"network", Ask, []rule{
		{"new-netfirewall* set-netfirewall* enable-netfirewall* disable-netfirewall* remove-netfirewall*", "", "changes the firewall", ""},
		{"netsh", "~set|add|delete|reset|import|exec|/f", "changes the firewall or the network", ""},
		{"new-netipaddress set-netip* new-netroute set-netroute set-netadapter* set-dnsclient* new-smbshare grant-smbshareaccess enable-psremoting", "", "changes the network", ""},
		{"ipconfig", "~/release*", "drops the machine's address", ""},
		{"route", "~add|delete|change|/f", "changes the routes", ""},
	}},
	{"users", Ask, []rule{
		{"new-local* set-local* rename-local* enable-local* add-localgroupmember new-aduser set-ad* add-ad* enable-adaccount", "", "changes accounts or groups", ""},
		{"net net1", "user|localgroup|group|share|accounts ~/add|/del*|/active*|/grant*|/*pw*|/lockout*", "changes accounts, groups or shares", ""},
		{"net net1", "user * * !~/domain", "changes a password", ""},
		{"ntdsutil cmdkey export-pfxcertificate", "", "handles stored credentials", ""},
	}},
	{"code", Ask, []rule{
		{"add-type", "!/a*", "compiles code, which cannot be analysed", ""},
		{"new-object", "~*streamwriter|*filestream", "opens a file in a way that cannot be analysed", ""},
		{"set-alias new-alias import-alias", "", "changes what a name runs", ""},
		{"mshta rundll32 wscript cscript forfiles runas psexec psexec64 invoke-item", "", "runs something that cannot be analysed", ""},
	}},
}

// aliases are those of Windows PowerShell, and cmd's commands that do the same.
var aliases = [...][2]string{
	{"remove-item", "rm ri del erase rd rmdir"}, {"copy-item", "cp cpi copy"}, {"move-item", "mv mi move"}, {"rename-item", "ren rni rename"},
	{"new-item", "ni md mkdir"}, {"set-item", "si"}, {"clear-item", "cli"}, {"get-item", "gi"}, {"get-childitem", "ls dir gci"}, {"invoke-item", "ii"},
	{"get-content", "cat gc type"}, {"add-content", "ac"}, {"clear-content", "clc"}, {"select-string", "sls"}, {"tee-object", "tee"}, {"export-csv", "epcsv"},
	{"set-itemproperty", "sp"}, {"remove-itemproperty", "rp"}, {"clear-itemproperty", "clp"}, {"rename-itemproperty", "rnp"},
	{"set-location", "cd chdir sl"}, {"push-location", "pushd"}, {"write-output", "echo write"},
	{"foreach-object", "% foreach"}, {"where-object", "? where"}, {"select-object", "select"}, {"sort-object", "sort"},
	{"format-table", "ft"}, {"format-list", "fl"}, {"get-process", "ps gps"}, {"get-service", "gsv"}, {"get-command", "gcm"}, {"get-help", "help man"},
	{"invoke-expression", "iex"}, {"invoke-command", "icm"}, {"start-process", "start saps"}, {"start-job", "sajb"}, {"set-alias", "sal"}, {"new-alias", "nal"},
	{"invoke-webrequest", "iwr"}, {"invoke-restmethod", "irm"}, {"stop-process", "kill spps"}, {"stop-service", "spsv"},
	{"invoke-wmimethod", "iwmi"}, {"remove-wmiobject", "rwmi"}, {"set-wmiinstance", "swmi"}, {"invoke-cimmethod", "icim"}, {"remove-ciminstance", "rcim"},
}

const (
	// A cmdlet with one of these verbs asks, unless it is harmless or is judged by its paths.
	destructiveCmdletVerbs = "remove clear stop restart suspend disable dismount uninstall unregister reset revoke"
	harmlessCmdlets        = "remove-item remove-variable remove-module remove-job remove-pssession remove-cimsession clear-host clear-variable" +
		" clear-dnsclientcache stop-job stop-transcript"
	// cmdletVerbs tell a cmdlet from a program such as redis-cli.
	cmdletVerbs = destructiveCmdletVerbs + " add compare compress convertfrom convertto copy enable expand export foreach format get grant group import" +
		" initialize install invoke join measure move new out push register rename repair resize resolve restore select set sort split start tee test where write"
	switchParameters = "recurse force whatif confirm verbose passthru append raw nonewline noclobber wait nonewwindow usebasicparsing notypeinformation" +
		" simplematch casesensitive directory hidden debug db vb cf wi usetransaction"
	scVerbs = "query*|q*|start|stop|pause|continue|delete|create|config|failure|sd*|description|\\\\*"

	// .NET methods ask, but for these. The names in textMethods do no harm on an object, as they might on a type.
	lookingMethods = "get*|to*|is*|has*|contains*|compare*|equals|exists|parse*|tryparse|trim*|split|join|format|substring|startswith|endswith|*indexof|pad*|match*"
	textMethods    = "replace add adddays addhours addminutes addseconds addmonths addyears subtract append appendline where trygetvalue"
	pureTypes      = "math string char int long double datetime timespan guid regex convert bitconverter io.path uri version console"
	// plainProperties are what ForEach-Object may name, since it calls a method as readily.
	plainProperties = "name fullname path id value count length line status"

	// In patterns, drive is any drive, and _ is a space.
	vitalWindowsFolders = "/drive/windows /drive/windows/system32 /drive/users /drive/program_files /drive/program_files_(x86) /drive/programdata"
)

var windowsPathRules = [...]pathRule{
	{Hardline, "block-device", write, "/unc:/physicaldrive*", "", "is a disk: writing to it destroys what it holds"},
	{Ask, "registry", change, "/hklm: /hkcu: /hkcr: /hku: /registry:", "", "is in the registry"},
	{Ask, "system-file", change, "/cert: /wsman: /iis:", "", "is a setting of the system"},
	{Ask, "cannot-analyse", change, "/alias: /function:", "", "changes what a name runs"},
	{Ask, "credentials", read,
		"/drive/windows/system32/config /drive/windows/ntds ntds.dit ssh_host_*_key unattend.xml microsoft/credentials microsoft/protect microsoft/crypto *.ppk",
		"*.pub", "holds passwords or private keys"},
	{Ask, "access-file", change, "/drive/programdata/ssh", "", "decides who may log in"},
	{Ask, "startup-file", write | remove, "start_menu/programs/startup profile.ps1 *_profile.ps1", "", "holds commands that run later without being asked for"},
	{Ask, "system-file", change,
		"/drive/windows /drive/program_files* /drive/progra~* /drive/programdata/microsoft /drive/boot* /drive/efi /drive/recovery /drive/system_volume_information" +
			" /drive/*file.sys ntuser.dat* /unc:/*/*$", "/drive/windows/temp", "belongs to the system"},
	{Ask, "data-file", rewrite | remove, "*.vhd *.vhdx *.avhdx *.ldf *.ndf *.edb *.pst", "", "is a database or a disk image"},
}
