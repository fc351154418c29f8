-- The columns that hold a user's words, with commas between. An encrypting serializer covers them.
ALTER TABLE trimemory_user_tables ADD COLUMN sealed TEXT;
UPDATE trimemory_user_tables SET sealed = 'record, notice' WHERE table_name = 'trimemory_cases';
