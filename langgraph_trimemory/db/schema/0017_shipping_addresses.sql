-- Where an order of the local shop goes. It stands apart from the order, so that it is encrypted and can be erased.
ALTER TABLE trimemory_orders ADD COLUMN address TEXT;

UPDATE trimemory_user_tables
    SET exported = 'order_id, record, address', sealed = 'address', blanked = 'address',
        kept_because = 'Orders are payment records, kept for the accounts. Their addresses are erased.'
    WHERE table_name = 'trimemory_orders';
