target: servicebus-premium
