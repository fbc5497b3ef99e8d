package sshtest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/pkg/sftp"

	"hermes/internal/realtest"
)

// Windows is a Unix sshd dressed as Win32-OpenSSH. Its banner says Windows, PowerShell is the
// real pwsh with a drive C:, and SFTP knows only paths like /C:/x. taskkill is a stand-in.
type Windows struct {
	*Server
	Drive string // the folder that is C:\, with the profile in Users/op
}

// NewWindows starts a server on which PowerShell goes by the name program. The default shell is
// PowerShell too, or else sh, in the place of cmd.exe.
func NewWindows(t testing.TB, program string, powerShellByDefault bool) Windows {
	t.Helper()
	pwsh, err := exec.LookPath("pwsh")
	if home, _ := os.UserHomeDir(); err != nil {
		pwsh = realtest.Program(t, home+"/.cache/hermes-dev/powershell/bin/pwsh")
	}
	dir := t.TempDir()
	drive := dir + "/c" // pwsh takes no colon in a drive's root
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go drives(dir).serve(listener)
	defaultShell := `sh -c "${SSH_ORIGINAL_COMMAND% ; exit *}"`
	if powerShellByDefault {
		defaultShell = pwsh + ` -NoProfile -c "$SSH_ORIGINAL_COMMAND"`
	}
	scripts := map[string]string{
		"login": fmt.Sprintf(`export PATH=%s:/usr/bin:/bin OS=Windows_NT COMPUTERNAME=WIN1 PROCESSOR_ARCHITECTURE=AMD64 USERNAME=op USERPROFILE='C:\Users\op'
export LC_ALL=en_US.ISO-8859-1 POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off DOTNET_EnableDiagnostics=0
[ "$SSH_ORIGINAL_COMMAND" != sftp-server.exe ] || { exec 3<>/dev/tcp/127.0.0.1/%d; cat <&3 & cat >&3; kill $!; exit; }
[ ${#SSH_ORIGINAL_COMMAND} -le 8191 ] || { echo 'The command line is too long.' >&2; exit 1; }
exec %s`, dir, listener.Addr().(*net.TCPAddr).Port, defaultShell),
		program:        fmt.Sprintf(`exec %s "${@:1:$#-1}" "\$null = New-PSDrive C FileSystem '%s'; ${!#}"`, pwsh, drive),
		"taskkill.exe": `[ "$1 $2 $3" = '/F /T /PID' ] && read -r _ _ _ _ group _ </proc/$4/stat && kill -KILL -- -$group`,
	}
	err = errors.Join(os.MkdirAll(drive+"/Users/op", 0o755), os.Symlink(drive, dir+"/C:"))
	for name, text := range scripts {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/bash\n"+text+"\n"), 0o755))
	}
	if err != nil {
		t.Fatal(err)
	}
	return Windows{New(t, "VersionAddendum OpenSSH_for_Windows_9.5", "Subsystem sftp sftp-server.exe", "ForceCommand exec "+dir+"/login"), drive}
}

// drives serves a folder that holds only drives. It changes no mode or owner, and renames over nothing.
type drives string

func (d drives) serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			_ = sftp.NewRequestServer(conn, sftp.Handlers{FileGet: d, FilePut: d, FileCmd: d, FileList: d}).Serve()
		}()
	}
}

func (d drives) Fileread(r *sftp.Request) (io.ReaderAt, error) {
	return os.Open(string(d) + r.Filepath)
}

func (d drives) Filewrite(r *sftp.Request) (io.WriterAt, error) {
	flag := os.O_WRONLY
	if r.Pflags().Creat {
		flag |= os.O_CREATE
	}
	return os.OpenFile(string(d)+r.Filepath, flag, 0o644)
}

func (d drives) Filecmd(r *sftp.Request) error {
	name := string(d) + r.Filepath
	switch {
	case r.Method == "Mkdir":
		return os.Mkdir(name, 0o755)
	case r.Method == "Remove", r.Method == "Rmdir":
		return os.Remove(name)
	case r.Method == "Rename":
		if err := os.Link(name, string(d)+r.Target); err != nil {
			return err
		}
		return os.Remove(name)
	case r.Method == "Setstat" && r.AttrFlags().Size:
		return os.Truncate(name, int64(r.Attributes().Size))
	}
	return sftp.ErrSSHFxOpUnsupported
}

func (d drives) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	if r.Method != "List" {
		info, err := os.Stat(string(d) + r.Filepath)
		return listing{info}, err
	}
	dir, err := os.Open(string(d) + r.Filepath)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	infos, err := dir.Readdir(0)
	return listing(infos), err
}

type listing []fs.FileInfo

func (l listing) ListAt(into []fs.FileInfo, offset int64) (int, error) {
	if int(offset) >= len(l) {
		return 0, io.EOF
	}
	return copy(into, l[offset:]), nil
}
