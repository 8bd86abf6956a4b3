package kube

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/state"
)

// apiServer answers as a test tells it to, and notes each call.
type apiServer struct {
	*Cluster
	t          *testing.T
	server     *httptest.Server
	kubeconfig string
	mu         sync.Mutex
	calls      []string
}

func newAPIServer(t *testing.T, answer http.HandlerFunc) *apiServer {
	s := &apiServer{t: t, kubeconfig: filepath.Join(t.TempDir(), "config")}
	s.server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		call := r.Method + " " + r.URL.Path[strings.LastIndex(r.URL.Path, "/team/")+1:]
		if isWatch(r) {
			call = "WATCH"
		}
		s.calls = append(s.calls, call)
		s.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		answer(w, r)
	}))
	t.Cleanup(s.server.Close)
	s.writeKubeconfig("first")
	at, err := Find(s.getenv, config.Kubernetes{Arch: "amd64", StartTimeout: config.Duration(time.Minute)})
	must(t, err)
	s.Cluster, err = Open(at, state.Home(t.TempDir()), nil)
	must(t, err)
	return s
}

func (s *apiServer) getenv(name string) string {
	return map[string]string{"KUBECONFIG": s.kubeconfig}[name]
}

func (s *apiServer) writeKubeconfig(token string) {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.server.Certificate().Raw})
	must(s.t, clientcmd.WriteToFile(clientapi.Config{
		CurrentContext: "work",
		Contexts:       map[string]*clientapi.Context{"work": {Cluster: "c", AuthInfo: "me", Namespace: "team"}},
		Clusters:       map[string]*clientapi.Cluster{"c": {Server: s.server.URL, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientapi.AuthInfo{"me": {Token: token}},
	}, s.kubeconfig))
}

func (s *apiServer) wantCalls(want string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := strings.ReplaceAll(strings.Join(s.calls, ", "), "team/", ""); got != want {
		s.t.Fatalf("the calls were\n%s\nwant\n%s", got, want)
	}
	s.calls = nil
}

func isWatch(r *http.Request) bool { return r.URL.Query().Has("watch") }

func reply[T any](w http.ResponseWriter, object T) {
	if err := json.NewEncoder(w).Encode(object); err != nil {
		panic(http.ErrAbortHandler)
	}
}

func replyList[T any](w http.ResponseWriter, items ...T) {
	reply(w, struct {
		Metadata metav1.ListMeta `json:"metadata"`
		Items    []T             `json:"items"`
	}{Items: items})
}

func refuse(w http.ResponseWriter, code int, message string) {
	w.WriteHeader(code)
	reply(w, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(code),
		Message: message, Details: &metav1.StatusDetails{Name: "it"},
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantFault looks for each of the words in the message and the hint.
func wantFault(t *testing.T, err error, code fault.Code, words ...string) {
	t.Helper()
	if err == nil || fault.CodeOf(err) != code {
		t.Fatalf("got the error %v, want one with the code %s", err, code)
	}
	for _, word := range words {
		if text := err.Error() + "\n" + fault.HintOf(err); !strings.Contains(text, word) {
			t.Errorf("%q is not in: %s", word, text)
		}
	}
}
