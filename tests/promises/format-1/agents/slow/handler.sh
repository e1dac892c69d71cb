handle_message() { cat | tee -a log; }
