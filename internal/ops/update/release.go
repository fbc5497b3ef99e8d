// Package update replaces this program with a signed release.
package update

import (
	"archive/tar"
	"archive/zip"
	"bytes"

	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"aead.dev/minisign"
	"golang.org/x/mod/semver"

	"hermes/internal/config"
	"hermes/internal/llm/provider"
)

const maxProgram = 512 << 20

// Release is the archive for this machine, as the signed list names it.
type Release struct {
	Version        string
	file, checksum string
	cfg            *config.Config
}

func download(ctx context.Context, cfg *config.Config, name string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(cfg.Updates.URL, "/")+"/"+name, nil)
	if err != nil {
		return nil, fmt.Errorf("updates.url: %w", err)
	}
	data, err := provider.Download(cfg, request, maxProgram)
	if err != nil {
		return nil, fmt.Errorf("download %s from updates.url: %w", name, err)
	}
	return data, nil
}

// Latest reads the list of checksums at the configured address, and trusts it only with a good signature.
// The version comes from that list, so an old release cannot be passed off as a new one.
func Latest(ctx context.Context, cfg *config.Config) (latest Release, _ error) {
	var key minisign.PublicKey
	if err := key.UnmarshalText([]byte(strings.TrimSpace(cfg.Updates.PublicKey))); err != nil {
		return latest, fmt.Errorf("set updates.public_key to the minisign key of whoever makes the releases: %w", err)
	}
	list, err := download(ctx, cfg, "checksums.txt")
	if err != nil {
		return latest, err
	}
	signature, err := download(ctx, cfg, "checksums.txt.minisig")
	if err != nil {
		return latest, err
	} else if !minisign.Verify(key, list, signature) {
		return latest, errors.New("checksums.txt is not signed by updates.public_key, so nothing was installed")
	}
	entry := regexp.MustCompile(`(?m)^([0-9a-f]{64}) [ *](hermes_([\w.+-]+)_` + runtime.GOOS + "_" + runtime.GOARCH + `\.(?:tar\.gz|zip))\r?$`)
	for _, match := range entry.FindAllStringSubmatch(string(list), -1) {
		if release := (Release{"v" + match[3], match[2], match[1], cfg}); release.NewerThan(latest.Version) {
			latest = release
		}
	}
	if latest.file == "" {
		return latest, fmt.Errorf("the release has no archive for %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	return latest, nil
}

// NewerThan holds against any version that is not a number, such as that of a build from a checkout.
func (r Release) NewerThan(version string) bool { return semver.Compare(r.Version, version) > 0 }

// programs downloads the archive, checks it, and returns what it has of the named files.
func (r Release) programs(ctx context.Context, names []string) (map[string][]byte, error) {
	data, err := download(ctx, r.cfg, r.file)
	if err != nil {
		return nil, err
	} else if fmt.Sprintf("%x", sha256.Sum256(data)) != r.checksum {
		return nil, fmt.Errorf("%s does not match its signed checksum, so nothing was installed; try again", r.file)
	}
	found := map[string][]byte{}
	if strings.HasSuffix(r.file, ".zip") {
		archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		for i := 0; err == nil && i < len(names); i++ {
			if content, unread := fs.ReadFile(archive, names[i]); !errors.Is(unread, fs.ErrNotExist) {
				found[names[i]], err = content, unread
			}
		}
		return found, err
	}
	compressed, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	for archive := tar.NewReader(compressed); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return found, nil
		} else if err == nil && slices.Contains(names, header.Name) {
			found[header.Name], err = io.ReadAll(archive)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.file, err)
		}
	}
}
