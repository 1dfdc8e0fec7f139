"""Caption files, tokens, vocabulary, dependency trees and arc-standard transitions."""
