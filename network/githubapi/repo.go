package githubapi

import (
	"regexp"
	"strings"
)

// RepoOf returns owner/name for a repository's https URL on github.com, or "".
func RepoOf(url string) string {
	form := regexp.MustCompile(`^https://(?i:(?:www\.|ssh\.)?github\.com)/([\w-]+/[\w.-]+)$`)
	match := form.FindStringSubmatch(strings.TrimSuffix(url, ".git"))
	if match == nil {
		return ""
	}
	return match[1]
}
