"""The default model: local models, trees and a linear term, blended on held-out rows."""
