package config

import (
	"reflect"
	"strings"
	"testing"
)

func TestARepositoryRaisesNoNumberWithoutTrust(t *testing.T) {
	for _, k := range rootKey().leaves() {
		if zero := reflect.Zero(k.typ); (zero.CanInt() || zero.CanFloat()) && k.scope() == scopeFree {
			t.Errorf("a repository may set %s to any number", k.path)
		}
	}
	timeout := func(project string, trusted bool) string {
		return resolve(t, userEnv(t, ""), Repo{Project: []byte(project)}, trusted).Config.Git.Timeout.String()
	}
	same(t, timeout("git: {timeout: 99h}", false), "1m")
	same(t, timeout("git: {timeout: 99h}", true), "99h")
	same(t, timeout("git: {timeout: 5s}", false), "5s")
	_, err := Load(userEnv(t, "git: {timeout: 0}"), Repo{})
	expect(t, err, "the least is 1s")
}

func TestARepositoryReplacesTheUsersServiceOnlyWithTrust(t *testing.T) {
	env := userEnv(t, "services: {db: {image: user}}")
	repo := Repo{
		Project:  []byte("services: {db: {image: project}, web: {image: project}}"),
		Checkout: checkout(t, "services: {web: {image: local}}"),
	}
	same(t, resolve(t, env, repo, false).Config.Services,
		map[string]Service{"db": `{"image":"user"}`, "web": `{"image":"local"}`})
	same(t, resolve(t, env, repo, true).Config.Services["db"], `{"image":"project"}`)
}

func TestAGlobHasFewAlternatives(t *testing.T) {
	for _, file := range []string{"git: {protected_paths: ['GLOB']}", "filesystem: {deny_read: ['GLOB']}"} {
		load := func(glob string) error {
			_, err := Load(userEnv(t, ""), Repo{Project: []byte(strings.Replace(file, "GLOB", glob, 1))})
			return err
		}
		must(t, load("{a,b,c}/**/*.{pem,key,{p12,pfx}}"))
		expect(t, load(strings.Repeat("{,}", 40)+"x"), ProjectFile, "alternatives")
	}
}
