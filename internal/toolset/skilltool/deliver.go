package skilltool

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"hermes/internal/host"
	"hermes/internal/store/skills"
)

// unpack runs as any command would, so it can write nowhere that the model's commands cannot.
const unpack = `d="$HOME/.cache/hermes-skills/$1"; rm -rf "$d" && mkdir -p "$d" && tar -xmof - -C "$d" && printf '\n%s' "$d"`

// deliver returns the folder in which commands on h find the skill's files. They are copied
// there unless commands can reach the skill itself.
func deliver(ctx context.Context, h host.Host, skill skills.Skill) (string, error) {
	facts, err := h.Facts(ctx)
	if _, remote := h.(host.Remote); err != nil || !remote && facts.Limits == "" && skill.Dir != "" {
		return skill.Dir, err
	}
	contents, err := skill.Read()
	if err != nil {
		return "", err
	}
	archive, err := pack(contents)
	if err != nil {
		return "", err
	}
	// The name comes from a file, so only a digest of it goes into a path that is cleared.
	folder := fmt.Sprintf("%.8x", sha256.Sum256([]byte(skill.Dir+skill.Name)))
	process, err := h.Start(ctx, host.Command{Args: []string{"/bin/sh", "-c", "exec 2>&1; " + unpack, "sh", folder}, Dir: "/"})
	if err != nil {
		return "", err
	}
	defer process.Close()
	defer context.AfterFunc(ctx, func() { _ = process.Kill() })()
	go func() {
		_, _ = process.Stdin().Write(archive) // tar says so if it gets too little
		process.Stdin().Close()
		_, _ = io.Copy(io.Discard, process.Stderr())
	}()
	output, readErr := io.ReadAll(io.LimitReader(process.Stdout(), 1<<20))
	if code, err := process.Wait(); code != 0 || cmp.Or(err, readErr) != nil {
		return "", cmp.Or(err, readErr, fmt.Errorf("%.300s", output))
	}
	return string(output[strings.LastIndexByte(string(output), '\n')+1:]), nil
}

func pack(contents skills.Contents) ([]byte, error) {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		data := contents[name]
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: int64(skills.Mode(name, data)), Size: int64(len(data))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(data); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return buffer.Bytes(), err
}
