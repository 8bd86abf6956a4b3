package gatewayd

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	"foundry/network"
)

// loan is allow rules that are stored nowhere, and end with their borrower's connection.
type loan struct {
	ID    string         `json:"id"`
	Rules []network.Rule `json:"rules"`
}

// TemporaryAllow allows hosts until takeBack has returned, or this process has ended. It lifts no deny rule.
func TemporaryAllow(ctx context.Context, dir string, rules []network.Rule) (takeBack func() error, err error) {
	id := rand.Text()
	held, err := post(ctx, dir, "lend", loan{id, rules})
	if err != nil {
		return nil, err
	}
	return func() error {
		defer held.Close()
		if _, err := call[struct{}](context.WithoutCancel(ctx), dir, "take-back", id); !errors.Is(err, ErrNotRunning) {
			return err
		}
		return nil
	}, nil
}

func (d *daemon) serveLoans(mux *http.ServeMux) {
	handle(mux, "take-back", func(id string) (struct{}, error) { return struct{}{}, d.setLoan(loan{ID: id}) })
	mux.HandleFunc("POST "+controlPath("lend"), func(w http.ResponseWriter, r *http.Request) {
		var lent loan
		// The server notices that a client has left only once it has read the whole request.
		body, err := io.ReadAll(r.Body)
		if err = errors.Join(err, json.Unmarshal(body, &lent)); err == nil {
			err = d.setLoan(lent)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		} else if http.NewResponseController(w).Flush() == nil {
			<-r.Context().Done()
		}
		if err := d.setLoan(loan{ID: lent.ID}); err != nil {
			d.log.Printf("take back a loan: %v", err)
		}
	})
}

// setLoan replaces the loan with that id. One without rules is none.
func (d *daemon) setLoan(lent loan) error {
	d.mu.Lock()
	d.loans = slices.DeleteFunc(d.loans, func(old loan) bool { return old.ID == lent.ID })
	if len(lent.Rules) > 0 {
		d.loans = append(d.loans, lent)
	}
	d.mu.Unlock()
	return d.reload()
}

// withLoans adds the lent rules to allow. The caller holds d.mu.
func (d *daemon) withLoans(allow []network.Rule) []network.Rule {
	for _, lent := range d.loans {
		allow = append(allow, lent.Rules...)
	}
	return allow
}
