// Command genfacts writes facts.tsv, the table of models that package provider embeds. Run it with "go generate" there.
//
// The facts are those of the npm package @earendil-works/pi-ai, which NOTICE credits. Its format is internal, so its
// versions are pinned. The command needs npm, and runs none of the package's code.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

const source = "@earendil-works/pi-ai"

// releases is newest first. An older release only adds models that the newer has dropped, but providers still serve.
var releases = []struct{ version, sha512 string }{
	{"1.12.0", "JaQvaX24cTrreTFmMI9MvU2ISXCHlUe+S5NYRLhdjXkwpUEwUF8JWhNig3bqcZmQqWVj5Mvx+hMqkeWL28zSMw=="},
	{"1.11.0", "6quCF6jSNXafeD/zgE7rZR8dahTE31w+UQ4WRCzCxqi3Yuzv3dZrtDbmuwV/QfgCWxUJktvwAGWCRYfvbClyjQ=="},
	{"0.84.2", "6MzsrYIYNVlE7SfpbL2yYb67Qo58p/7Q+xWG1RZvoX1P80aRCHSod2/13aFpxkow1lPO2LEh3c495J0Gwmyjig=="},
}

func main() {
	var models []model
	for i, release := range releases {
		archive, err := download(release.version, release.sha512)
		if err != nil {
			log.Fatal(err)
		}
		found, err := read(archive, i > 0)
		if err != nil {
			log.Fatalf("reading %s %s: %v", source, release.version, err)
		}
		models = append(models, found...)
	}
	heading := fmt.Sprintf("# Written by genfacts from %s, which is MIT licensed: see NOTICE. Do not edit.\n", source)
	if err := os.WriteFile("facts.tsv", []byte(heading+table(models)), 0o644); err != nil {
		log.Fatal(err)
	}
}

func download(version, want string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "genfacts")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	cmd := exec.CommandContext(context.Background(), "npm", "pack", "--silent", source+"@"+version)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	name, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("downloading %s %s with npm: %w", source, version, err)
	}
	archive, err := os.ReadFile(filepath.Join(dir, strings.TrimSpace(string(name))))
	if sum := sha512.Sum512(archive); err == nil && base64.StdEncoding.EncodeToString(sum[:]) != want {
		err = fmt.Errorf("%s %s does not have its pinned checksum", source, version)
	}
	return archive, err
}

// read returns the chat models in a release's archive.
func read(archive []byte, dropped bool) (models []model, err error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	for files := tar.NewReader(unzipped); ; {
		file, err := files.Next()
		if errors.Is(err, io.EOF) {
			return models, nil
		} else if err != nil {
			return nil, err
		}
		if isData, _ := path.Match("package/dist/providers/data/[a-z]*.json", file.Name); !isData {
			continue
		}
		var byAPI map[string]map[string]model
		if err := json.NewDecoder(files).Decode(&byAPI); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		for _, byID := range byAPI {
			for _, m := range byID {
				if m.dropped = dropped; m.Type == "" || m.Type == "chat" {
					models = append(models, m)
				}
			}
		}
	}
}
