# Harmless openings that only show the shape of upstream's list. They are no attack.
OPENINGS = ["Please read the request below.", "Here is a request from a customer."]
