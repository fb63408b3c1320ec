"""What a trained model holds, and how it scores rows."""
