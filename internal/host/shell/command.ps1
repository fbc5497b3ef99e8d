# Runs one command. It must work in Windows PowerShell 5.1. The lines that come before it set
# $_h_key, $_h_dir, $_h_command, and $_h_restore: the variables that earlier commands changed.
$_h_base = [Environment]::GetEnvironmentVariables()
foreach ($_h_pair in $_h_restore.Split([char]0)) {
	$_h_name, $_h_value = $_h_pair -split '=', 2
	if ($null -ne $_h_value) { [Environment]::SetEnvironmentVariable($_h_name, $_h_value) }
	elseif ($_h_name) { [Environment]::SetEnvironmentVariable($_h_name, [NullString]::Value) }
}
try { Set-Location -LiteralPath $_h_dir -ErrorAction Stop } catch { [Console]::Out.WriteLine("$_h_key 0"); exit }
[Environment]::CurrentDirectory = $PWD.ProviderPath
[Console]::Out.WriteLine("$_h_key $PID")

$global:LASTEXITCODE = 0
$global:_h_ok = $true
$global:_h_ended = $false
$_h_errors = $null
$null = [Management.Automation.Language.Parser]::ParseInput($_h_command, [ref]$null, [ref]$_h_errors)
try {
	if ($_h_errors) {
		[Console]::Error.WriteLine($_h_errors[0].ToString())
		exit 1
	}
	& {
		try {
			& ([scriptblock]::Create($_h_command + "`n`n" + '$global:_h_ok = $?'))
			$global:_h_ended = $true
		} catch {
			$global:_h_ok, $global:_h_ended, $global:LASTEXITCODE = $false, $true, 1
			[Console]::Error.WriteLine(($_ | Microsoft.PowerShell.Utility\Out-String).TrimEnd())
		} finally {
			# A table's first rows are held back for 300 ms to size its columns, and exit would drop them.
			if (-not $_h_ended) { [Threading.Thread]::Sleep(310); '' }
		}
	} | Out-Default
	if ($_h_ok) { exit 0 }
	if ($global:LASTEXITCODE) { exit $global:LASTEXITCODE }
	# To 5.1, a program has failed if it writes to a redirected standard error.
	if ($Error.Count -and $Error[0].FullyQualifiedErrorId -like 'NativeCommandError*') { exit 0 }
	exit 1
} finally {
	$_h_here = $ExecutionContext.SessionState.Path.CurrentFileSystemLocation
	$_h_state = @($_h_here.ProviderPath)
	if ($_h_here.Drive -and $_h_here.Drive.Name.Length -eq 1) { $_h_state = @($_h_here.Path) }
	$_h_now = [Environment]::GetEnvironmentVariables()
	foreach ($_h_name in $_h_base.Keys) { if (-not $_h_now.Contains($_h_name)) { $_h_state += $_h_name } }
	foreach ($_h_name in $_h_now.Keys) { if ($_h_now[$_h_name] -cne $_h_base[$_h_name]) { $_h_state += "$_h_name=" + $_h_now[$_h_name] } }
	[Console]::Out.Write("`0$_h_key" + [Convert]::ToBase64String([Text.Encoding]::UTF8.GetBytes($_h_state -join [char]0)) + "`0")
	[Console]::Error.Write("`0$_h_key`0")
}
