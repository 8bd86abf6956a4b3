package worktree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/state"
)

// Source is a repository that sandboxes are made from. It holds no secret that JSON or a message could show.
type Source struct {
	// Location is a URL, or an absolute path.
	Location string `json:"location"`
	// Key names the mirror. The spellings of one repository share it.
	Key string `json:"key"`
	// Name is the repository's short name.
	Name string `json:"name"`
	// Local marks a checkout of the user's own, taken as it stands.
	Local bool `json:"local,omitempty"`
	// Origin is where pushes go: Location, or a local source's origin if it has one.
	Origin string `json:"origin"`
	// Remotes are the other remotes of a local source.
	Remotes []NamedRemote `json:"remotes,omitempty"`
	// Subfolder is where in a local source the user pointed.
	Subfolder string `json:"-"`

	// login is the setting that sends a token given in the URL. As a function, it is never printed.
	login   func() git.Setting
	partial bool        // a partial clone
	gitDir  string      // of a local source, as its linked worktrees share it
	remote  NamedRemote // set if Origin is that of one of a local source's Remotes
}

const spellings = "give owner/repo, an https, ssh or file URL, git@host:owner/repo, or the path of a repository"

// ParseSource understands every spelling of a repository. It sends no traffic.
func ParseSource(ctx context.Context, spelling string) (Source, error) {
	if _, err := filepath.EvalSymlinks(spelling); spelling != "" && err == nil && !strings.HasPrefix(spelling, "-") {
		return InspectPath(ctx, spelling)
	}
	ownerAndName := regexp.MustCompile(`^[A-Za-z0-9][\w-]*/[\w.-]+$`)
	if ownerAndName.MatchString(spelling) && strings.Trim(path.Base(spelling), ".") != "" {
		spelling = "https://github.com/" + spelling
	}
	return parseURL(spelling)
}

func parseURL(spelling string) (Source, error) {
	bad := func(why string) (Source, error) {
		shown := regexp.MustCompile(`(^|//).*@`).ReplaceAllString(spelling, "${1}***@")
		shown, _, _ = strings.Cut(shown, "?")
		return Source{}, fault.New(fault.Usage, "%q is not a repository: %s", shown, why).Hint(spellings)
	}
	if spelling == "" || strings.HasPrefix(spelling, "-") || strings.ContainsFunc(spelling, unicode.IsControl) {
		return bad("it is empty, starts with a dash or holds a control character")
	}
	if strings.Contains(spelling, "::") && !strings.Contains(spelling, "[") {
		return bad("git's remote helpers are not supported")
	}
	endpoint, err := transport.NewEndpoint(spelling)
	if err != nil {
		return bad("the URL is malformed")
	}
	repoPath := trimRepoPath(endpoint.Path)
	source := Source{Location: spelling, Name: path.Base(repoPath)}
	switch endpoint.Protocol {
	case "file":
		if !strings.HasPrefix(spelling, "file:///") && !strings.HasPrefix(spelling, "file://localhost/") {
			return Source{}, fault.New(fault.NotFound, "there is no folder %q", spelling).Hint(spellings)
		}
		dir, err := state.RealPath(endpoint.Path)
		if err != nil {
			return Source{}, err
		}
		return pathSource(dir), nil
	case "http", "https":
		if strings.ContainsAny(spelling, "?# ") {
			return bad("the URL holds a space, a query or a fragment")
		}
		if source.Location, source.login, err = splitLogin(spelling); err != nil {
			return bad("the URL is malformed")
		}
	case "ssh", "git":
		if endpoint.Password != "" {
			return bad("ssh takes no password in the URL")
		}
	default:
		return bad("the scheme " + endpoint.Protocol + " is not supported")
	}
	likeAnOption := strings.HasPrefix(endpoint.Host, "-") || strings.HasPrefix(endpoint.User, "-")
	if endpoint.Host == "" || repoPath == "" || likeAnOption {
		return bad("it needs a host and a path")
	}
	host := hostOf(endpoint)
	if host == "github.com" {
		repoPath = strings.ToLower(repoPath)
	}
	source.Origin = source.Location
	source.Key = FolderName(path.Base(repoPath), host+"/"+repoPath)
	return source, nil
}

// pathSource is a repository on this machine that plays a remote.
func pathSource(dir string) Source {
	name := path.Base(trimRepoPath(dir))
	return Source{Location: dir, Origin: dir, Name: name, Key: FolderName(name, "file:"+dir)}
}

func trimRepoPath(repoPath string) string {
	return strings.Trim(strings.TrimSuffix(strings.TrimRight(repoPath, "/"), ".git"), "/")
}

// hostOf returns the host in lower case, with its port unless that is a usual one.
func hostOf(endpoint *transport.Endpoint) string {
	host := strings.ToLower(strings.TrimSuffix(endpoint.Host, "."))
	switch endpoint.Port {
	case 0, 22, 80, 443, 9418:
		return host
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(endpoint.Port))
}

// splitLogin takes a password, or a user name that is really a token, out of a URL.
func splitLogin(spelling string) (clean string, login func() git.Setting, err error) {
	const longestUserName = 19
	parsed, err := url.Parse(spelling)
	if err != nil {
		return "", nil, err
	}
	password, has := parsed.User.Password()
	if !has && len(parsed.User.Username()) <= longestUserName {
		return spelling, nil, nil
	}
	user := parsed.User.Username()
	parsed.User = nil
	return parsed.String(), basicLogin(parsed.String(), user, password), nil
}

func basicLogin(address, user, password string) func() git.Setting {
	header := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
	return func() git.Setting { return git.Setting{Key: "http." + address + ".extraHeader", Value: header} }
}

// HasToken reports whether the URL came with a token, which is used once and not kept.
func (s Source) HasToken() bool { return s.login != nil }

// WithLogin returns g with the user's config and the URL's token, which stays off every command line.
func (s Source) WithLogin(g git.Repo) git.Repo {
	if s.login == nil {
		return g.WithSecrets()
	}
	return g.WithSecrets(s.login())
}

// pathHost is the made-up host under which a sandbox sees a remote that is a path.
const pathHost = "git.foundry.internal"

// GuestURL is the https URL that a sandbox has as its origin.
func (s Source) GuestURL() string {
	endpoint, err := transport.NewEndpoint(s.Origin)
	if err != nil || endpoint.Protocol == "file" {
		if s.remote.Name != "" {
			return "https://" + pathHost + "/remotes/" + FolderName(s.remote.Name, s.Origin) + ".git"
		}
		return "https://" + pathHost + "/local/" + Slug(s.Name) + ".git"
	}
	if endpoint.Protocol != "https" {
		endpoint.Port = 0
	}
	https := url.URL{Scheme: "https", Host: hostOf(endpoint), Path: "/" + trimRepoPath(endpoint.Path) + ".git"}
	return https.String()
}

// FolderName is a short file name that shows name, and differs for each identity.
func FolderName(name, identity string) string {
	sum := sha256.Sum256([]byte(identity))
	return Slug(name) + "-" + hex.EncodeToString(sum[:6])
}

// Slug turns any text into at most 30 lower-case letters, digits and inner dashes.
func Slug(text string) string {
	separates := func(c rune) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') }
	slug := strings.Join(strings.FieldsFunc(strings.ToLower(text), separates), "-")
	return cmp.Or(strings.TrimRight(slug[:min(len(slug), 30)], "-"), "x")
}

// OriginKey is the Key of the repository that pushes go to.
func (s Source) OriginKey() string {
	if path.IsAbs(s.Origin) {
		return pathSource(s.Origin).Key
	}
	origin, err := parseURL(s.Origin)
	if err != nil {
		return ""
	}
	return origin.Key
}

// ShortName is the last part of a repository's URL or path.
func ShortName(location string) string {
	location = trimRepoPath(location)
	return location[strings.LastIndexAny(location, "/:")+1:]
}
