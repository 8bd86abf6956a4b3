package guest

import "context"

// Files reads and writes a container's files by paths that must lead into one folder. Links are followed in the
// container, so none leads to the host.
type Files struct {
	client *Client
	within string
}

// Files returns those in the folder within.
func (c *Client) Files(within string) Files { return Files{c, within} }

type fileRequest struct {
	Path    string `json:"path"`
	Within  string `json:"within"`
	Limit   int64  `json:"limit,omitempty"`
	Content []byte `json:"content,omitempty"`
}

// ReadFile returns up to limit bytes of a file. It fails with ErrOutside, ErrNotFound or ErrNotRegular.
func (f Files) ReadFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	return readCall.do(ctx, f.client, fileRequest{Path: path, Within: f.within, Limit: limit})
}

// WriteFile replaces a file whole or not at all, keeps its mode, and makes missing folders.
func (f Files) WriteFile(ctx context.Context, path string, content []byte) error {
	return errorOf(writeCall.do(ctx, f.client, fileRequest{Path: path, Within: f.within, Content: content}))
}
