package container

import (
	"encoding/json"
	"net"
	"runtime"
	"strings"
	"testing"
)

// These are only verdicts: no such container is started.
func TestWhatEndsIsolation(t *testing.T) {
	dir := t.TempDir()
	listener, err := net.Listen("unix", dir+"/s")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	isolated := func(text string) bool {
		var r report
		r.HostConfig.CapDrop = []string{"ALL"}
		if err := json.Unmarshal([]byte(text), &r); err != nil {
			t.Fatal(err)
		}
		return r.isolated("/sandbox", "/program")
	}
	if !isolated(`{"HostConfig":{"CapAdd":["CAP_CHOWN"],"PidMode":"private"}}`) {
		t.Error("a plain container is not isolated")
	}
	for _, text := range []string{
		`{"HostConfig":{"Privileged":true}}`, `{"HostConfig":{"PidMode":"host"}}`, `{"HostConfig":{"PidMode":"container:a"}}`,
		`{"HostConfig":{"NetworkMode":"host"}}`, `{"HostConfig":{"Devices":[{"PathOnHost":"/dev/sda"}]}}`,
		`{"HostConfig":{"CapAdd":["all"]}}`, `{"HostConfig":{"SecurityOpt":["seccomp=unconfined"]}}`,
		`{"Config":{"Env":["DOCKER_HOST=tcp://engine.invalid"]}}`, `{"Mounts":[{"Type":"volume","Name":"data","RW":true}]}`,
		`{"Mounts":[{"Type":"bind","Source":"/"}]}`, `{"Mounts":[{"Type":"bind","Source":"` + dir + `"}]}`,
		`{"Mounts":[{"Type":"bind","Source":"/sandbox/..","RW":true}]}`, `{"Mounts":[{"Type":"bind","Source":"/only/on/the/engine"}]}`,
	} {
		if isolated(text) {
			t.Errorf("%s is isolated", text)
		}
	}
}

func TestAnotherPlatformIsRefused(t *testing.T) {
	if _, err := programVersion("/program", image{OS: runtime.GOOS, Architecture: "other"}); err == nil || !strings.Contains(err.Error(), "/other") {
		t.Errorf("got %v", err)
	}
}
